"""python importing_parse.py DIRECTORY: parse each file with the library that `import` uses, and do no more."""

import sys
from pathlib import Path

for path in Path(sys.argv[1]).iterdir():
    if path.suffix in (".csv", ".parquet"):
        import polars

        (polars.read_csv if path.suffix == ".csv" else polars.read_parquet)(path)
    elif path.suffix == ".xlsx":
        import fastexcel

        fastexcel.read_excel(path).load_sheet(0).to_polars()
    else:
        from msgspec.json import decode

        if path.suffix == ".json":
            decode(path.read_bytes())
        elif path.suffix == ".jsonl":
            with path.open("rb") as lines:
                for line in lines:
                    decode(line)
        else:
            from backports.zstd import zipfile

            with zipfile.ZipFile(path) as archive:
                for member in archive.infolist():
                    decode(archive.read(member))
