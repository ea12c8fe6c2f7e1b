"""Fetch OGBench's official files. A file takes its name in the cache only once it is whole and verified."""

import zipfile
from pathlib import Path

import requests

from utils.console import Progress, say
from utils.data import npz
from utils.data.catalog import DatasetSpec
from utils.errors import UserError
from utils.files import atomic_write, sole_maker

TIMEOUT = (5.0, 10.0)  # Seconds to connect, and seconds without a byte.


def download(dataset_spec: DatasetSpec, directory: Path, base_url: str) -> Path:
    path = directory / f'{dataset_spec.name}.npz'
    for file in (path, npz.validation_path(path)):
        # OGBench's own downloader, which shares this cache, can leave a cut-off file under the final name.
        if zipfile.is_zipfile(file):
            continue
        with sole_maker(file):
            if not zipfile.is_zipfile(file):
                url = f'{base_url.rstrip("/")}/{file.name}'
                try:
                    _fetch(url, file)
                except (requests.RequestException, UserError) as error:
                    instead = ', or make data here with --dataset=generated' * dataset_spec.can_generate
                    raise UserError(
                        f'Could not download {url}: {_cause(error)}. '
                        f'Try again, name a mirror with --dataset_url{instead}.'
                    ) from None
    return path


def _fetch(url: str, path: Path) -> None:
    say(f'Downloading {url}')
    with requests.get(url, stream=True, timeout=TIMEOUT) as response:
        response.raise_for_status()
        size = int(response.headers.get('Content-Length', 0)) or None
        with atomic_write(path) as file, Progress(path.name, size, 'B') as progress:
            for chunk in response.iter_content(2**18):
                progress.advance(file.write(chunk))
            file.flush()
            npz.verify(Path(file.name))


def _cause(error: Exception) -> str:
    match error:
        case UserError():
            return 'what arrived is not a whole dataset'
        case requests.HTTPError(response=response) if response is not None:
            return f'the server answered {response.status_code}'
        case requests.exceptions.ChunkedEncodingError():
            return 'the transfer was cut off'
        case requests.ConnectionError() | requests.Timeout():
            return 'the server cannot be reached, or stopped answering'
    return str(error)
