"""Renders the Helm chart, and lays out one of its pods' files as a kubelet would."""

import base64
import json
import re
import subprocess
import tempfile
from pathlib import Path

import yaml

from tests.support import program

CHART = Path(__file__).parents[2] / "deploy" / "helm" / "swallowtail"


def helm(*arguments, values=None):
    command = [program("helm"), *arguments, CHART, "--values", "-"]
    return subprocess.run(command, input=json.dumps(values or {}), capture_output=True, text=True)


def render(values=None):
    """The objects of the release `swallowtail` in the namespace `ops`, by their kind and name."""
    done = helm("template", "swallowtail", "--namespace", "ops", values=values)
    assert done.returncode == 0, done.stderr
    objects = yaml.safe_load_all(done.stdout)
    return {(each["kind"], each["metadata"]["name"]): each for each in objects}


def project(folder, files):
    """Write a ConfigMap's or a Secret's files. A later call swaps all of them at once."""
    folder.mkdir(parents=True, exist_ok=True)
    version = Path(tempfile.mkdtemp(prefix="..", dir=folder))
    for name, text in files.items():
        (version / name).write_text(text)
    (folder / "..next").symlink_to(version.name)
    (folder / "..next").replace(folder / "..data")
    for name in files:
        if not (folder / name).is_symlink():
            (folder / name).symlink_to(f"..data/{name}")


class Pod:
    """A workload's one container, with its absolute paths moved into a folder."""

    def __init__(self, root, objects, workload, *, name, certificates=None, replace=None):
        self.root = root
        self._spec = objects[workload]["spec"]["template"]["spec"]
        (self.container,) = self._spec["containers"]
        self._mounts = {each["name"]: each["mountPath"] for each in self.container["volumeMounts"]}
        self._certificates = certificates
        self._replace = replace or {}
        self.folder = self.path(self.container["workingDir"])
        self.env = self._variables(objects, name)
        self.mount(objects)

    def path(self, inside):
        return self.root / inside.lstrip("/")

    @property
    def command(self):
        words = self.container["command"] + self.container.get("args", [])
        expanded = [re.sub(r"\$\((\w+)\)", lambda name: self.env[name[1]], each) for each in words]
        return [self.moved(word) for word in expanded]

    def mount(self, objects):
        for inside in self._mounts.values():
            self.path(inside).mkdir(parents=True, exist_ok=True)
        for volume in self._spec["volumes"]:
            folder = self.path(self._mounts[volume["name"]])
            if "configMap" in volume:
                files = objects["ConfigMap", volume["configMap"]["name"]]["data"]
                project(folder, {name: self.moved(text) for name, text in files.items()})
            elif "secret" in volume:
                items = volume["secret"].get("items")
                keys = [item["key"] for item in items] if items else self._certificates
                project(folder, {key: self._certificates[key] for key in keys})

    def moved(self, text):
        """The text, with each path that lies in a volume moved, and the replacements made."""
        mounts = "|".join(map(re.escape, self._mounts.values()))
        text = re.sub(rf"(?<![\w/.-])({mounts})(?![\w-])", rf"{self.root}\1", text)
        for old, new in self._replace.items():
            text = text.replace(old, new)
        return text

    def _variables(self, objects, name):
        def secret(reference):
            data = objects["Secret", reference["name"]]["data"]
            return {key: base64.b64decode(value).decode() for key, value in data.items()}

        fields = {"metadata.name": name, "spec.nodeName": "node-1"}
        variables = {}
        for source in self.container.get("envFrom", []):
            variables |= secret(source["secretRef"])
        for variable in self.container["env"]:
            match variable["valueFrom"]:
                case {"fieldRef": {"fieldPath": field}}:
                    variables[variable["name"]] = fields[field]
                case {"secretKeyRef": reference}:
                    variables[variable["name"]] = secret(reference)[reference["key"]]
        return variables
