"""How well `discover` groups the alarms of TE's 17 detectable faults, choosing their number itself."""

from benchmarks.common import RECORDINGS, print_table
from monitor.data.tables import read_runs
from monitor.training.clustering import AGREEMENTS
from monitor.training.discover import discover
from monitor.training.fit import fit_model
from monitor.training.usual import fit_usual

UNDETECTABLE = ("idv03", "idv09", "idv15")


def main():
    folder = RECORDINGS / "te-long"
    files = sorted([*folder.glob("train/idv*"), *folder.glob("test/idv*")])
    faulty = read_runs([file for file in files if not file.name.startswith(UNDETECTABLE)])
    normal = read_runs([folder / "train" / "normal.csv.gz"])
    models = {
        "te-long's normal run": fit_model(normal),
        "te's 500 normal rows": fit_model(read_runs([RECORDINGS / "te" / "train" / "d00.csv.gz"])),
        "None: found in the unlabelled runs": fit_usual(normal + faulty),
    }

    def rows():
        for name, model in models.items():
            for algorithm in ("hierarchical", "k-means"):
                found = discover(model, faulty, algorithm)
                scores = (f"{score:.2f}" for score in found.agreement().values())
                yield name, algorithm, len(found.episodes), len(found.groups()), *scores

    print_table(["Model of normal", "Algorithm", "Alarms", "Groups", *AGREEMENTS], rows())


if __name__ == "__main__":
    main()
