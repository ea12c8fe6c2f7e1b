"""The download, against a server on loopback."""

import http.server
import io
import threading
import time

import numpy as np
import pytest
from forked import wait_until
from own_world import TINY, arrays

from cta.experiments.source import Source
from utils.data import download
from utils.data.catalog import DATASETS
from utils.errors import UserError

NAME = 'pointmaze-medium-navigate-v0'
FILES = [f'{NAME}-val.npz', f'{NAME}.npz']


def archive(seed=0, padding=0):
    buffer = io.BytesIO()
    np.savez(buffer, **arrays(seed=seed), qpos=np.random.default_rng(seed).random(padding))
    return buffer.getvalue()


GOOD, OLD, NEW, SHORT = archive(), archive(0, 100_000), archive(1, 100_000), archive(2, 1000)
CUT = 3 * download.CHUNK_BYTES


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.asked.append(self.path)
        if server.mode == 'scripted':
            return self.answer(**(server.script.pop(0) if len(server.script) > 1 else server.script[0]))
        if server.mode == 'missing':
            return self.send_error(404)
        if server.mode == 'silent':
            return server.released.wait()
        body = {'html': b'<html>Maintenance</html>', 'flipped': GOOD[:300] + bytes([GOOD[300] ^ 1]) + GOOD[301:]}.get(
            server.mode, GOOD
        )
        self.send_response(200)
        if server.mode != 'cut, no length':
            self.send_header('Content-Length', len(body))
        self.end_headers()
        self.wfile.write(body[:-200])
        if server.mode in ('stalled', 'held'):
            server.released.wait()
        if server.mode not in ('stalled', 'cut', 'cut, no length'):
            self.wfile.write(body[-200:])

    def answer(self, body=OLD, cut=None, ranges=True, header='ETag', most=None, error=None):
        """Serve `body` as a file server does, but close the connection after `cut` bytes, or offer only `most`."""
        if error:
            return self.send_error(error)
        version = f'"{hash(body)}"' if header == 'ETag' else self.date_time_string(body[300])
        start = int(self.headers.get('Range', 'bytes=0-')[6:-1])
        partial = ranges and start and (not header or self.headers.get('If-Range', version) == version)
        start = start if partial else 0
        self.server.starts.append(start)
        if start >= len(body):
            return self.send_error(416)
        rest = body[start:][:most]
        self.send_response(206 if partial else 200)
        if partial:
            self.send_header('Content-Range', f'bytes {start}-{start + len(rest) - 1}/{len(body)}')
        if header:
            self.send_header(header, version)
        self.send_header('Content-Length', len(rest))
        self.end_headers()
        self.wfile.write(rest[:cut])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path):
    with http.server.ThreadingHTTPServer(('127.0.0.1', 0), Handler) as server:
        server.mode, server.asked, server.released, server.cache = 'good', [], threading.Event(), tmp_path / 'data'
        server.starts, server.url = [], f'http://127.0.0.1:{server.server_port}'
        server.flags = [*TINY, f'--env_name={NAME}', '--train_steps=1', '--eval_episodes=0', f'--save_dir={tmp_path}']
        server.flags += [f'--dataset_url={server.url}/', f'--dataset_dir={server.cache}']
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.released.set()
        server.shutdown()


def cached(server):
    return {path.name: path.read_bytes() for path in server.cache.iterdir() if path.suffix != '.lock'}


@pytest.mark.parametrize(
    ('mode', 'cause'),
    [
        ('cut', 'cut off'),
        ('cut, no length', 'not a whole dataset'),
        ('stalled', 'stopped answering'),
        ('silent', 'stopped answering'),
        ('html', 'not a whole dataset'),
        ('flipped', 'not a whole dataset'),
        ('missing', 'answered 404'),
    ],
)
def test_a_failed_download_takes_no_name_and_names_the_way_out(cli, server, monkeypatch, mode, cause):
    assert sum(download.TIMEOUT) <= 20
    if cause == 'stopped answering':
        monkeypatch.setattr(download, 'TIMEOUT', (5, 0.3))
    server.mode = mode
    stderr = cli(*server.flags, ok=False).stderr
    assert cause in stderr
    assert '--dataset=generated' in stderr
    assert '--dataset_url=URL of a mirror' in stderr
    assert all(name.startswith('.') for name in cached(server))
    assert cause != 'not a whole dataset' or not cached(server)


def fetched(server, *script):
    """The training file, from a server that answers each request as the script says, and then as its last entry."""
    server.mode, server.script, server.starts, path = 'scripted', list(script), [], server.cache / FILES[1]
    server.cache.mkdir(exist_ok=True)
    (server.cache / FILES[0]).write_bytes(GOOD)
    download.download(DATASETS[NAME], path, server.url)
    assert sorted(cached(server)) == FILES
    return path.read_bytes()


@pytest.mark.parametrize(
    ('script', 'starts'),
    [
        pytest.param([{'cut': CUT}, {'cut': CUT}, {}], [0, CUT, 2 * CUT], id='cut twice'),
        pytest.param([{'cut': CUT}, {'error': 503}, {'most': CUT}], [0, *range(CUT, len(OLD), CUT)], id='in pieces'),
        pytest.param([{'cut': CUT}, {'ranges': False}], [0, 0], id='ranges ignored'),
        pytest.param([{'cut': CUT}, {'body': NEW}], [0, 0], id='changed tag'),
        pytest.param([{'cut': CUT, 'header': 'Last-Modified'}, {'body': NEW, 'header': 'Last-Modified'}], [0, 0]),
        pytest.param([{'cut': CUT, 'header': None}, {'body': NEW, 'header': None}], [0, CUT, 0], id='changed unsaid'),
        pytest.param([{'cut': CUT, 'header': None}, {'body': SHORT, 'header': None}], [0, CUT, 0], id='shrunk'),
    ],
)
def test_a_cut_transfer_goes_on_and_ends_with_the_servers_current_file(server, script, starts):
    assert fetched(server, *script) == script[-1].get('body', OLD)
    assert server.starts == starts


def test_the_next_command_goes_on_after_the_host_was_down(server):
    with pytest.raises(UserError, match=f'answered 503.*the {CUT:,} bytes that are kept'):
        fetched(server, {'cut': CUT}, {'error': 503})
    with pytest.raises(UserError, match='answered 503'):
        fetched(server, {'error': 503})
    assert len(server.asked) == 1 + download.ATTEMPTS + 1
    with pytest.raises(UserError, match='not a whole dataset'):
        fetched(server, {'body': b'<html>Maintenance</html>'})
    assert fetched(server, {}) == OLD
    assert server.starts == [CUT]


def test_a_server_that_always_cuts_and_ignores_ranges_is_given_up(server):
    with pytest.raises(UserError, match='cut off'):
        fetched(server, {'cut': CUT, 'ranges': False})
    assert len(server.asked) == 1 + download.ATTEMPTS


def test_a_cut_off_file_in_the_cache_is_replaced_and_a_whole_one_is_kept(cli, server):
    server.cache.mkdir()
    (server.cache / FILES[0]).write_bytes(GOOD)
    (server.cache / FILES[1]).write_bytes(GOOD[:500])
    cli(*server.flags)
    assert server.asked == [f'/{FILES[1]}']
    assert cached(server) == dict.fromkeys(FILES, GOOD)


def test_the_first_shards_of_a_100m_dataset_are_fetched_into_ogbenchs_layout(server):
    source = Source('official', DATASETS['cube-octuple-play-v0'], None, server.cache, server.url, shards=2)
    assert source.on_disk() is None
    data = source.load(False, 1)
    assert source.on_disk() == data.shards.files[0]
    names = [f'cube-octuple-play-100m-v0/cube-octuple-play-v0-00{n}{x}.npz' for n in (0, 1) for x in ('', '-val')]
    assert server.asked == [f'/{name}' for name in names]
    assert data.shards.files == [server.cache / name for name in names[::2]]
    assert data.dataset_spec == source.dataset_spec


def test_two_processes_that_start_together_download_once(fork, server):
    server.mode = 'held'
    both = [fork(*server.flags, f'--seed={seed}') for seed in (0, 1)]
    wait_until(lambda: len(server.asked) > 1 or any('Waiting for another' in process.output for process in both))
    time.sleep(0.1)
    assert not (server.cache / FILES[1]).exists()
    server.released.set()
    for process in both:
        process.ends()
    assert sorted(server.asked) == [f'/{name}' for name in FILES]
    assert cached(server) == dict.fromkeys(FILES, GOOD)
