"""`scrub`."""

from swallowtail.cli.options import ConfigOption, JsonOption
from swallowtail.cli.output import print_json
from swallowtail.text import one_line, plural


def scrub(as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """Remove secrets from the store and the data folder for good, even while a collector runs."""
    from swallowtail.cli.access import open_access

    with open_access(config) as access:
        done = access.post("scrub")
    if as_json:
        print_json([done])
        return
    print("Written anew, without secrets:")
    for path in done["rewritten"]:
        print(f"  {one_line(path)}")
    if done["events"]:
        print(f"{plural(done['events'], 'event')} held one that had not been masked before.")
    print("These copies cannot be reached, so change any secret that was logged:")
    for copy in done["out_of_reach"]:
        print(f"  {one_line(copy)}")
