"""Write the lists of jars that the local database fetches, with their SHA-256 sums.

    python scripts/pin_jars.py neo4j 5.26.30
    python scripts/pin_jars.py opengds 2.13.9 --neo4j 5.26.30

Maven (`mvn`) resolves the dependencies, since jgo's own resolution drops jars that Neo4j needs.
"""

import argparse
import hashlib
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
GDS_ARTIFACTS = [
    "proc",
    "proc-sysinfo",
    "opengds-extension",
    "open-model-catalog",
    "open-write-services",
]
POM = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>pins</groupId><artifactId>pins</artifactId><version>0</version>
  <dependencies>{}</dependencies>
</project>"""
DEPENDENCY = (
    "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"
)
LISTED = re.compile(
    r"\s*(?P<group>[^:\s]+):(?P<artifact>[^:]+):jar:(?:(?P<classifier>[^:]+):)?"
    r"(?P<version>[^:]+):(?:compile|runtime):(?P<path>.+?\.jar)(?![\w./\\-])"
)


def resolve(roots: list[str]) -> dict[str, Path]:
    """Return the runtime jars of `roots`, by group:artifact:version[:classifier]."""
    maven = shutil.which("mvn") or sys.exit("mvn is not on the PATH. Install Maven.")
    with tempfile.TemporaryDirectory() as folder:
        dependencies = "".join(DEPENDENCY.format(*root.split(":")) for root in roots)
        Path(folder, "pom.xml").write_text(POM.format(dependencies))
        options = ["-DincludeScope=runtime", "-DoutputAbsoluteArtifactFilename", "-DoutputFile=out"]
        subprocess.run(
            [maven, "--batch-mode", "--quiet", "--strict-checksums", "dependency:list", *options],
            cwd=folder,
            check=True,
        )
        lines = Path(folder, "out").read_text().splitlines()
    jars = {}
    for line in lines:
        if listed := LISTED.match(line):
            parts = listed.group("group", "artifact", "version", "classifier")
            jars[":".join(filter(None, parts))] = Path(listed["path"])
        elif ":jar:" in line:
            sys.exit(f"Cannot read this line of Maven's output: {line}")
    return jars


def unversioned(coordinate: str) -> tuple[str, ...]:
    group, artifact, _version, *classifier = coordinate.split(":")
    return (group, artifact, *classifier)


def write_list(path: Path, jars: dict[str, Path]) -> None:
    lines = ["# Written by scripts/pin_jars.py: coordinate, bytes, SHA-256."]
    for coordinate, jar in sorted(jars.items()):
        content = jar.read_bytes()
        lines.append(f"{coordinate} {len(content)} {hashlib.sha256(content).hexdigest()}")
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(lines) + "\n")
    print(f"{path.relative_to(ROOT)}: {len(jars)} jars")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("product", choices=["neo4j", "opengds"])
    parser.add_argument("version")
    parser.add_argument("--neo4j", default="5.26.30", help="the server that OpenGDS runs on")
    arguments = parser.parse_args()
    version = arguments.version
    if arguments.product == "neo4j":
        path = ROOT / "graphembed_service" / "localdb" / "jars" / f"neo4j-{version}.txt"
        write_list(path, resolve([f"org.neo4j:neo4j:{version}"]))
        return
    # Where both need a library, the server's version of it wins.
    server = f"org.neo4j:neo4j:{arguments.neo4j}"
    provided = {unversioned(coordinate) for coordinate in resolve([server])}
    jars = resolve([server, *(f"org.neo4j.gds:{name}:{version}" for name in GDS_ARTIFACTS)])
    lacking = {name: jar for name, jar in jars.items() if unversioned(name) not in provided}
    write_list(ROOT / "benchmarks" / f"opengds-{version}.txt", lacking)


if __name__ == "__main__":
    main()
