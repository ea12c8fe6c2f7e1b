"""Fetch OGBench's official files. A file takes its name in the cache only once it is whole and verified."""

import itertools
import os
import re
import zipfile
from pathlib import Path

import requests

from utils.console import Progress, say
from utils.data import npz
from utils.data.catalog import DatasetSpec
from utils.errors import UserError
from utils.files import naming, sole_maker, write_text

TIMEOUT = (5.0, 10.0)  # Seconds to connect, and seconds without a byte.
ATTEMPTS = 3  # A transfer is given up after this many requests in a row have brought it no further.
CHUNK_BYTES = 2**16


def download(dataset_spec: DatasetSpec, path: Path, base_url: str) -> None:
    """Fetch what is missing of `path` and its validation file, from the files of those names under `base_url`."""
    for file in (path, npz.validation_path(path)):
        # OGBench's own downloader, which shares this cache, can leave a cut-off file under the final name.
        if zipfile.is_zipfile(file):
            continue
        with sole_maker(file):
            if not zipfile.is_zipfile(file):
                transfer = _Transfer(f'{base_url.rstrip("/")}/{file.name}', file)
                try:
                    transfer.complete()
                except (requests.RequestException, UserError) as error:
                    kept = f' It goes on from the {transfer.size:,} bytes that are kept.' * bool(transfer.size)
                    instead = ' Or make data here with --dataset=generated.' * dataset_spec.can_generate
                    raise UserError(
                        f'Could not download {transfer.url}: {_cause(error)}. Try the same command again.{kept} '
                        'If the host is down, pass --dataset_url=URL of a mirror that lays out its files in the same '
                        f'way (docs/datasets.md names one), or copy the file to {file}.{instead}'
                    ) from None


class _Transfer:
    """One file on its way. What has arrived stays on disk, with the server's name for that version of the file."""

    def __init__(self, url: str, path: Path) -> None:
        self.url, self._path = url, path
        self._partial, self._version = (path.with_name(f'.{path.name}.{x}') for x in ('partial', 'version'))
        self._answered = False  # Whether the server has begun to send the file.
        self._joined = False  # Whether the bytes come from more than one response.

    @property
    def size(self) -> int:
        return self._partial.stat().st_size if self._partial.exists() else 0

    def complete(self) -> None:
        say(f'Downloading {self.url}' + f', from byte {self.size:,}' * bool(self.size))
        try:
            self._fetch_and_verify()
        except UserError:
            if not self._joined:
                raise
            # Not every server says that its file has changed, but parts of two files fail the checksums.
            say(f'The parts of {self._path.name} do not fit together, so it is downloaded from the start.')
            self._fetch_and_verify()
        self._partial.replace(self._path)
        self._discard()

    def _fetch_and_verify(self) -> None:
        furthest, failures = self.size, 0
        while True:
            try:
                self._request()
                break
            except requests.RequestException:
                failures = 0 if self.size > furthest else failures + 1
                furthest = max(furthest, self.size)
                if not self._answered or failures == ATTEMPTS:  # A host that is down is reported at once.
                    raise
                say(f'The transfer stopped at byte {self.size:,}. Asking for the rest.')
        try:
            npz.verify(self._partial)
        except UserError:
            self._discard()
            raise

    def _request(self) -> None:
        """Ask for the rest. A server sends the whole file if it has changed, or if it does not serve ranges."""
        start, headers = self.size, {'Accept-Encoding': 'identity'}
        if start:
            headers['Range'] = f'bytes={start}-'
            if self._version.exists() and (version := self._version.read_text()):
                headers['If-Range'] = version
        with requests.get(self.url, headers=headers, stream=True, timeout=TIMEOUT) as response:
            self._joined = bool(start) and response.status_code in (206, 416)
            if self._joined and response.status_code == 416:  # The file has no more bytes than are here.
                return
            response.raise_for_status()
            self._answered = True
            total = int(length) if (length := response.headers.get('Content-Length', '')).isdecimal() else None
            if span := re.fullmatch(r'bytes \d+-\d+/(\d+)', response.headers.get('Content-Range', '')):
                total = int(span[1])
            chunks = response.iter_content(CHUNK_BYTES)
            first = next(chunks, b'')
            if not self._joined:
                if not first.startswith(b'PK'):  # A web page in the file's place must not cost what has arrived.
                    raise UserError(f'{self.url} is not an archive.')
                self._discard()
                tag = response.headers.get('ETag', '')  # If-Range takes a date or a strong tag, which is quoted.
                write_text(self._version, tag if tag.startswith('"') else response.headers.get('Last-Modified', ''))
            with (
                naming(self._partial),
                self._partial.open('ab') as file,
                Progress(self._path.name, total, 'B', self.size) as progress,
            ):
                for chunk in itertools.chain([first], chunks):
                    progress.advance(file.write(chunk))
                file.flush()
                os.fsync(file.fileno())
            if span and total and self.size < total:  # A server may send less than was asked for.
                raise requests.exceptions.ChunkedEncodingError

    def _discard(self) -> None:
        self._partial.unlink(missing_ok=True)
        self._version.unlink(missing_ok=True)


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
