"""Rewrite the pinned lists and their credits from the index in idc-index-data, offline.

python data_manifests/make_lists.py
"""

import hashlib
import html
import re
from pathlib import Path
from typing import NamedTuple

import idc_index_data
import pandas as pd

from medsr.scans.fetch import VERSION_COLUMN
from medsr.scans.manifest import VERSION
from medsr.tables import write_table

HERE = Path(__file__).parent
INDEX = Path(idc_index_data.IDC_INDEX_PARQUET_FILEPATH)
PATIENTS = {"train": 16, "val": 2, "test": 4}


class Source(NamedTuple):
    region: str
    collection: str
    modality: str
    description: str
    images: tuple[int, int]


SOURCES = (
    Source("lung", "lidc_idri", "CT", ".*", (110, 200)),
    Source("abdomen", "c4kc_kits", "CT", "arterial", (100, 200)),
    Source("bone", "spine_mets_ct_seg", "CT", ".*", (200, 550)),
    Source("brain", "upenn_gbm", "MR", "(t1 axial|t2_Flair_axial|Axial T2 tse): .*", (50, 200)),
)
# The shipped models were trained, chosen or scored on these.
ALREADY_USED = (
    *("LIDC-IDRI-0001", "LIDC-IDRI-0002", "LIDC-IDRI-0003", "LIDC-IDRI-0314"),
    *("KiTS-00000", "KiTS-00001", "KiTS-00072"),
)


def shuffled_by(values: pd.Series) -> pd.Series:
    """A sort key that looks random and is the same everywhere."""
    return values.map(lambda value: hashlib.sha256(value.encode()).hexdigest())


def choose(source: Source, name: str) -> pd.DataFrame:
    """One series each from the first patients in hash order."""
    wanted = [("collection_id", "=", source.collection), ("Modality", "=", source.modality)]
    index = pd.read_parquet(INDEX, filters=wanted)
    fitting = index[
        index["analysis_result_id"].isna()
        & index["license_short_name"].isin(["CC BY 3.0", "CC BY 4.0"])
        & index["SeriesDescription"].fillna("").str.fullmatch(source.description)
        & index["instanceCount"].between(*source.images)
        & ~index["PatientID"].isin(ALREADY_USED)
    ]
    series = (
        fitting.sort_values(["PatientID", "SeriesInstanceUID"], key=shuffled_by)
        .drop_duplicates("PatientID")
        .head(sum(PATIENTS.values()))
    )
    return pd.DataFrame(
        {
            "series_uid": series["SeriesInstanceUID"],
            "modality": source.modality,
            "region": source.region,
            "patient": series["PatientID"],
            "split": [split for split, count in PATIENTS.items() for _ in range(count)],
            "images": series["instanceCount"],
            "size_mb": series["series_size_MB"].round(1),
            "licence": series["license_short_name"],
            "credit": f"{name}, The Cancer Imaging Archive, doi:" + series["source_DOI"],
            VERSION_COLUMN: VERSION,
        }
    )


def main() -> None:
    collections = pd.read_parquet(INDEX.with_name("collections_index.parquet"))
    tables, credits = [], []
    for source in SOURCES:
        collection = collections.set_index("collection_id").loc[source.collection]
        tables.append(choose(source, collection["collection_name"]))
        for origin in collection["sources"]:
            if tables[-1]["credit"].str.endswith(origin["source_doi"]).any():
                citation = " ".join(re.sub("</?i>", "", html.unescape(origin["citation"])).split())
                credits.append(f"- {citation} ({origin['license']['license_short_name']})\n")
    paper = pd.concat(tables)
    starter = paper.sort_values("size_mb", kind="stable").drop_duplicates(["region", "split"])
    starter = paper[paper["series_uid"].isin(starter["series_uid"])]
    for name, table in (("tcia-paper", paper), ("tcia-starter", starter)):
        write_table(HERE / f"{name}.csv", list(table), table.to_dict("records"))
        print(name, table.groupby(["region", "split"])[["images", "size_mb"]].sum(), sep="\n")
    heading = "# Credits\n\nCite these collections in work that uses the lists.\n\n"
    (HERE / "CREDITS.md").write_text(heading + "".join(credits), encoding="utf-8")


if __name__ == "__main__":
    main()
