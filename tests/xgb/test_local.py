import os
import signal

import pytest

from mpc.errors import PeerError
from mpc.simulation import simulate
from xgb import local
from xgb.files.output import atomic
from xgb.jobs import PsiRequest, Source


def test_a_party_that_is_killed_while_writing_leaves_no_draft(tmp_path, monkeypatch):
    def die_writing(party, request):
        with atomic(request.out):
            os.kill(os.getpid(), signal.SIGKILL)

    monkeypatch.setattr(local, "simulate", lambda task, *given, **named: simulate(die_writing, *given, **named))
    with atomic(tmp_path / "other.csv"), pytest.raises(PeerError, match="killed"):
        local.psi({"alice": PsiRequest(Source("unread.csv"), tmp_path / "common.csv")})
    assert os.listdir(tmp_path) == ["other.csv"]
