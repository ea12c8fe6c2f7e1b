"""Open a page in Chromium, and hold it to what every page promises."""

import contextlib
import shutil

import pytest
from playwright.sync_api import sync_playwright

NAMES = ('chromium-headless-shell', 'chromium', 'chromium-browser', 'google-chrome')
WIDE, NARROW = 1400, 360
BROKEN_MEDIA = """async () => {
    const images = [...document.images].map(image => image.decode().then(() => null, () => image.alt));
    const videos = [...document.querySelectorAll('video')].map(video => {
        video.playbackRate = 16;
        return video.play().then(() => { video.pause(); return video.videoWidth ? null : 'empty video'; }, String);
    });
    return (await Promise.all([...images, ...videos])).filter(fault => fault !== null);
}"""


@contextlib.contextmanager
def chromium():
    if not (program := next(filter(None, map(shutil.which, NAMES)), None)):
        pytest.fail('The tests of pages need Chromium. On Debian: apt install chromium-headless-shell')
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


def opened(browser, path):
    """The page, once it has loaded with no error, asked for no other file, and fitted a wide and a narrow screen."""
    page, faults, url = browser.new_page(offline=True), [], path.resolve().as_uri()
    page.on('console', lambda message: faults.append(message.text))
    page.on('pageerror', faults.append)
    page.on('request', lambda request: request.url == url or request.url.startswith('data:') or faults.append(request))
    page.goto(url)
    assert page.evaluate(BROKEN_MEDIA) == []
    for width in (NARROW, WIDE):
        page.set_viewport_size({'width': width, 'height': 800})
        assert page.evaluate('document.documentElement.scrollWidth') <= width
    assert faults == []
    return page
