"""A scan over temperatures as a file."""

import json
from collections.abc import Callable

from cavity.formats.files import PathLike, for_extension
from cavity.model.scan import Scan


def format_scan_json(scan: Scan) -> str:
    columns = {name: column.tolist() for name, column in scan.columns().items()}
    return json.dumps({"method": scan.method, "converged": scan.converged} | columns, allow_nan=False) + "\n"


def format_scan_csv(scan: Scan) -> str:
    return scan.to_polars().write_csv()


def scan_formatter_for(path: PathLike) -> Callable[[Scan], str]:
    return for_extension(path, {".csv": format_scan_csv, ".json": format_scan_json}, "a scan")
