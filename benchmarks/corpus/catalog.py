"""The data sets behind the corpus, with the families that `sets/` and `fd121/` share."""

import csv
from dataclasses import dataclass, replace
from pathlib import Path

# The sets of `fd121/` that are another copy of a set in `sets/`.
COPIES = {
    "abalone": "abalone",
    "balance-scale": "balance",
    "breast-cancer": "breast_ljubljana",
    "breast-cancer-wisc": "wisconsin",
    "breast-cancer-wisc-diag": "wdbc",
    "car": "car",
    "chess-krvk": "chess_krk",
    "chess-krvkp": "chess_krvkp",
    "congressional-voting": "housevotes",
    "conn-bench-sonar-mines-rocks": "sonar",
    "conn-bench-vowel-deterding": "vowel",
    "contrac": "contraceptive",
    "credit-approval": "crx",
    "cylinder-bands": "bands",
    "dermatology": "dermatology",
    "ecoli": "ecoli",
    "fertility": "fertility",
    "glass": "glass",
    "haberman-survival": "haberman",
    "hayes-roth": "hayes_roth",
    "heart-cleveland": "heart_cleveland",
    "hepatitis": "hepatitis",
    "hill-valley": "hill_valley",
    "image-segmentation": "segment",
    "ionosphere": "ionosphere",
    "iris": "iris",
    "led-display": "led7digit",
    "letter": "letter",
    "libras": "movement_libras",
    "lymphography": "lymphography",
    "magic": "magic",
    "mammographic": "mammographic",
    "molec-biol-splice": "splice",
    "monks-2": "monk_2",
    "mushroom": "mushroom",
    "nursery": "nursery",
    "optical": "optdigits",
    "page-blocks": "page_blocks",
    "pendigits": "penbased",
    "pima": "pima",
    "ringnorm": "ring",
    "spambase": "spambase",
    "spect": "spect",
    "spectf": "spectf",
    "statlog-australian-credit": "australian",
    "statlog-german-credit": "german",
    "statlog-heart": "heart_statlog",
    "statlog-image": "segment",
    "statlog-landsat": "satimage",
    "statlog-vehicle": "vehicle",
    "teaching": "tae",
    "tic-tac-toe": "tic_tac_toe",
    "titanic": "titanic",
    "twonorm": "twonorm",
    "wine": "wine",
    "wine-quality-red": "wine_quality_red",
    "wine-quality-white": "wine_quality_white",
    "yeast": "yeast",
    "zoo": "zoo",
}

# The other sets of `fd121/`, by the start of their name: family and domain (model-labelled).
_OTHERS = {
    "acute-": ("acute", "medicine"),
    "adult": ("adult", "social"),
    "annealing": ("annealing", "other"),
    "arrhythmia": ("arrhythmia", "medicine"),
    "audiology": ("audiology", "medicine"),
    "balloons": ("balloons", "synthetic"),
    "bank": ("bank", "finance"),
    "blood": ("blood", "social"),
    "breast-cancer-wisc-prog": ("wdbc", "medicine"),
    "breast-tissue": ("breast_tissue", "medicine"),
    "cardiotocography": ("cardiotocography", "medicine"),
    "echocardiogram": ("echocardiogram", "medicine"),
    "energy-": ("energy", "physics"),
    "flags": ("flags", "other"),
    "heart-": ("heart", "medicine"),
    "horse-colic": ("horse_colic", "medicine"),
    "ilpd": ("ilpd", "medicine"),
    "lenses": ("lenses", "synthetic"),
    "low-res-spect": ("low_res_spect", "physics"),
    "lung-cancer": ("lung_cancer", "medicine"),
    "molec-biol-promoter": ("promoter", "biology"),
    "monks-": ("monk_2", "synthetic"),
    "musk": ("musk", "chemistry"),
    "oocytes_merluccius": ("oocytes_merluccius", "biology"),
    "oocytes_trisopterus": ("oocytes_trisopterus", "biology"),
    "ozone": ("ozone", "physics"),
    "parkinsons": ("parkinsons", "medicine"),
    "pittsburg-bridges": ("pittsburg_bridges", "other"),
    "planning": ("planning", "medicine"),
    "plant-": ("plant_leaves", "image"),
    "post-operative": ("post_operative", "medicine"),
    "primary-tumor": ("primary_tumor", "medicine"),
    "seeds": ("seeds", "biology"),
    "semeion": ("semeion", "image"),
    "soybean": ("soybean", "biology"),
    "statlog-shuttle": ("shuttle", "physics"),
    "steel-plates": ("steel_plates", "other"),
    "synthetic-control": ("synthetic_control", "synthetic"),
    "thyroid": ("hypothyroid", "medicine"),
    "trains": ("trains", "synthetic"),
    "vertebral-column": ("vertebral_column", "medicine"),
    "wall-following": ("wall_following", "other"),
    "waveform": ("waveform", "synthetic"),
}
_FEWEST_ROWS = 50

# Regression sets made from the same source data as a classification set, and its family.
_SHARED_FAMILIES = {"wine_quality_white": "wine_quality"}
# The narrow domains of `regression_sets/`, in the words of `sets/` (model-labelled).
_WIDER_DOMAINS = {
    "biology": ("anthropometry", "ecology", "genetics", "structural biology"),
    "chemistry": ("chemistry", "food", "materials", "spectroscopy"),
    "finance": ("business", "construction", "finance", "housing", "marketing", "tourism"),
    "medicine": ("health economics", "medicine"),
    "physics": (
        *("aeroacoustics", "air quality", "energy", "environment", "naval engineering"),
        *("physics", "vehicles", "weather"),
    ),
    "social": ("education", "labour economics", "science studies", "sociology"),
    "software": ("computing", "software"),
}


@dataclass(frozen=True)
class Source:
    name: str
    family: str
    domain: str
    rows: int
    path: Path
    problem: str = "classification"


def _manifest(folder: Path) -> list[dict[str, str]]:
    with (folder / "MANIFEST.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _source(folder: Path, row: dict[str, str], family: str, domain: str) -> Source:
    return Source(row["name"], family, domain, int(row["rows"]), folder / f"{row['name']}.csv.gz")


def own_sets(data: Path) -> list[Source]:
    """The sets of `sets/`."""
    folder = data / "sets"
    return [_source(folder, row, row["family"], row["domain"]) for row in _manifest(folder)]


def fd121_sets(data: Path) -> list[Source]:
    """The sets of `fd121/`, in the families and domains of `sets/`."""
    known = {source.name: (source.family, source.domain) for source in own_sets(data)}

    def kin(name: str) -> tuple[str, str]:
        if name in COPIES:
            return known[COPIES[name]]
        return next(found for start, found in _OTHERS.items() if name.startswith(start))

    folder = data / "fd121"
    return [_source(folder, row, *kin(row["name"])) for row in _manifest(folder)]


def distinct_sets(data: Path) -> list[Source]:
    """Every task once, but for those too small to rank algorithms."""
    added = [source for source in fd121_sets(data) if source.name not in COPIES]
    return [source for source in own_sets(data) + added if source.rows >= _FEWEST_ROWS]


def regression_sets(data: Path) -> list[Source]:
    """The sets of `regression_sets/`, under names that no classification set has."""
    folder = data / "regression_sets"
    wider = {narrow: wide for wide, narrows in _WIDER_DOMAINS.items() for narrow in narrows}
    sources = []
    for row in _manifest(folder):
        name, shared = row["name"], _SHARED_FAMILIES.get(row["name"])
        source = _source(folder, row, shared or name, wider.get(row["domain"], "other"))
        sources.append(
            replace(source, name=f"{name}_score" if shared else name, problem="regression")
        )
    return sources
