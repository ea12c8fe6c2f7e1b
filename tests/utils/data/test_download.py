"""The download, against a server on loopback."""

import http.server
import io
import threading
import time

import numpy as np
import pytest
from forked import wait_until
from own_world import TINY, arrays

from utils.data import download

NAME = 'pointmaze-medium-navigate-v0'
FILES = [f'{NAME}-val.npz', f'{NAME}.npz']
_buffer = io.BytesIO()
np.savez(_buffer, **arrays())
GOOD = _buffer.getvalue()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.asked.append(self.path)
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

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path):
    with http.server.ThreadingHTTPServer(('127.0.0.1', 0), Handler) as server:
        server.mode, server.asked, server.released, server.cache = 'good', [], threading.Event(), tmp_path / 'data'
        server.flags = [*TINY, f'--env_name={NAME}', '--train_steps=1', '--eval_episodes=0', f'--save_dir={tmp_path}']
        server.flags += [f'--dataset_url=http://127.0.0.1:{server.server_port}/', f'--dataset_dir={server.cache}']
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
def test_a_failed_download_caches_nothing_and_names_the_way_out(cli, server, monkeypatch, mode, cause):
    assert sum(download.TIMEOUT) <= 20
    if cause == 'stopped answering':
        monkeypatch.setattr(download, 'TIMEOUT', (5, 0.3))
    server.mode = mode
    stderr = cli(*server.flags, ok=False).stderr
    assert cause in stderr
    assert '--dataset=generated' in stderr
    assert cached(server) == {}


def test_a_cut_off_file_in_the_cache_is_replaced_and_a_whole_one_is_kept(cli, server):
    server.cache.mkdir()
    (server.cache / FILES[0]).write_bytes(GOOD)
    (server.cache / FILES[1]).write_bytes(GOOD[:500])
    cli(*server.flags)
    assert server.asked == [f'/{FILES[1]}']
    assert cached(server) == dict.fromkeys(FILES, GOOD)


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
