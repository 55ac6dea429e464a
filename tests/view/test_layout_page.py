"""The page's tab of structs."""
import base64
import gzip
import json
import re

import pytest

from helpers.layouts import LOAD, STORE, Program


@pytest.fixture
def busy(sonde, compile):
    program = Program(compile("layouts/shapes.c", "-g -no-pie"))
    at = program.symbols
    scan = [(at["records"] + 128 * index, STORE if index % 2 else LOAD) for index in range(2048)]
    program.record(sonde.directory, scan + [(at["the_large"] + 89, LOAD)] * 50 + [(at["the_mixed"] + 8, LOAD)] * 20 +
                   [(at["slots"], LOAD)])


def test_the_page_has_what_mem_prints(sonde, busy):
    def part(*flags):
        found = re.findall(r'id="data-layout">([^<]*)<', sonde("export", "--format", "html", "-o", "-", *flags).stdout)
        return [each["result"] for text in found for each in json.loads(gzip.decompress(base64.b64decode(text)))]

    assert part() == part("--layout", "--no-sharing") == [json.loads(sonde("mem", "--layout", "--format=json").stdout)]
    assert part("--no-layout") == []


@pytest.mark.once
def test_members_advice_and_folds(show, busy):
    page = show(fragment="tab=layout", height=1600)
    page.wait_for("#layout .card")
    assert page.on("#layout .card", "[e.querySelector('h2').innerText, e.open]") == [
        ["record", True], ["large", True], ["mixed", True], ["slot", False]]
    record, large = "#layout details:nth-of-type(1)", "#layout details:nth-of-type(2)"
    assert page.on(f"{record} tr.named", "[...e.cells].map(cell => cell.innerText)") == [
        ["100%", "", "40", "0", "8", "key", "long int"], ["", "100%", "", "128", "8", "hits", "long int"]]
    assert "Fix: Declare key and hits one after the other" in page.text(f"{record} .finding")
    assert page.on(f"{record} .bytes", "[...e.children].map(tile => tile.innerText + ' ' + tile.style.width)") == [
        ["key 12.5%", "name 87.5%"], ["name 100%"], ["hits 12.5%", "note 87.5%"], ["note 100%"]]
    assert len(page.on(f"{large} tbody tr", "0")) == 3
    page.click(f"{large} .across button")
    assert len(page.on(f"{large} tbody tr", "0")) == 19 + 2
    page.resize(420)
    assert page.on("#layout", "e.scrollWidth <= e.clientWidth") == [True]
