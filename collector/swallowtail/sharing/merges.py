"""Works out which issues are one, from merges that people made on both collectors.

Each issue names the one that it was merged into. Those names may form a chain, which is followed to
its end. They may also form a ring, in which the oldest merge gives way.
"""

from datetime import datetime

from swallowtail.alerts.issue_alerts import follow_issues
from swallowtail.issues import life
from swallowtail.model.issues import Issue
from swallowtail.model.state import State
from swallowtail.sharing import issue_facts


def move(
    state: State, issue: Issue, target: Issue | None, stamp: str, by: str, now: datetime
) -> None:
    """Merge the issue into the target, or with None part it from its survivor."""
    table = state.issues
    survivors = map(table.survivor, filter(None, (issue, target)))
    involved = {part.id: part for each in survivors for part in (each, *table.members(each))}
    # An older merge has no record but `merged_into`, which is about to be worked out afresh.
    for each in involved.values():
        if each.merged_into:
            target_id = issue_facts.merge_target(each)
            issue_facts.adopt(each, "merge", issue_facts.stamps_of(each)["merge"])
            issue_facts.decisions_of(each).merged_into = target_id
            table.put(each)
    issue_facts.adopt(issue, "merge", stamp)
    issue_facts.decisions_of(issue).merged_into = target.id if target else None
    table.put(issue)

    ends = {id: _end_of_chain(each, involved) for id, each in involved.items()}
    for each in involved.values():
        survivor = None if ends[each.id] is each else ends[each.id]
        if each.merged_into == (survivor and survivor.id):
            continue
        each.provisional = None
        table.set_survivor(each, survivor)
        if survivor:
            follow_issues(state, [each], by, now)
        else:
            life.catch_up_with_failures(state, each, now)


def _end_of_chain(issue: Issue, involved: dict[str, Issue]) -> Issue:
    chain = [issue.id]
    while True:
        target = issue_facts.merge_target(involved[chain[-1]])
        if target is None or target not in involved:
            return involved[chain[-1]]
        if target in chain:
            ring = [involved[id] for id in chain[chain.index(target) :]]
            return min(ring, key=lambda each: issue_facts.stamps_of(each)["merge"])
        chain.append(target)
