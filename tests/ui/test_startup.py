import asyncio
import gc
import os
import subprocess
import sys

import pytest

from recsys.core.imports import import_without_gc
from recsys.ui import startup
from recsys.ui.preload import PRELOADER
from recsys.ui.startup import WAIT_POLICY_VARIABLE


def test_import_without_gc_restores_collector_when_import_fails(tmp_path, monkeypatch):
    (tmp_path / "fails_to_import.py").write_text("import gc\nraise ImportError(f'collecting: {gc.isenabled()}')")
    monkeypatch.syspath_prepend(tmp_path)
    was_frozen = gc.get_freeze_count() > 0
    with pytest.raises(ImportError, match="collecting: False"):
        import_without_gc("fails_to_import")
    assert gc.isenabled()
    assert (gc.get_freeze_count() > 0) == was_frozen


@pytest.mark.parametrize(("user_policy", "expected_policy"), [(None, "PASSIVE"), ("ACTIVE", "ACTIVE")])
def test_lifespan_sets_wait_policy_only_during_import(monkeypatch, user_policy, expected_policy):
    import_policies = []
    monkeypatch.delenv(WAIT_POLICY_VARIABLE, raising=False)
    if user_policy:
        monkeypatch.setenv(WAIT_POLICY_VARIABLE, user_policy)
    monkeypatch.setattr(gc, "freeze", lambda: None)
    monkeypatch.setattr(
        startup, "import_without_gc", lambda _: import_policies.append(os.environ[WAIT_POLICY_VARIABLE])
    )

    async def run_server():
        async with startup.manage_lifespan(None):
            PRELOADER.wait_for_startup()

    asyncio.run(run_server())
    assert import_policies == [expected_policy]
    assert os.environ.get(WAIT_POLICY_VARIABLE) == user_policy


@pytest.mark.integration
def test_startup_imports_no_large_library():
    script = "import sys, recsys.ui.startup; assert not {'torch', 'pandas', 'scipy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
