import pytest

from mpc.errors import InputError
from mpc.workers.sites import TlsSite
from tests.machines import PATIENCE, in_thread


@pytest.mark.parametrize("node", [None, "127.0.0.9"])
def test_a_worker_is_dialled_at_the_host_that_the_caller_knows(tmp_path, node):
    """Bob's own name for his machine is of no use to Alice, nor is that of a cluster on his loopback."""
    sites = {"alice": TlsSite({"bob": "127.0.0.1"}), "bob": TlsSite({"bob": "bob.invalid"}, "127.0.0.1")}
    for name in sites:
        (tmp_path / name).mkdir()

    def greet(meeting):
        with meeting.join({"alice": alice.offer, "bob": bob.offer}) as links:
            (peer,) = links.sockets
            links.send_json(peer, peer)
            return links.receive_json(peer)

    with (
        sites["alice"].meet("alice", 0, tmp_path / "alice", None) as alice,
        sites["bob"].meet("bob", 0, tmp_path / "bob", node) as bob,
    ):
        futures = [in_thread(greet, meeting) for meeting in (alice, bob)]
        assert [future.result(PATIENCE) for future in futures] == ["alice", "bob"]


def test_a_cluster_worker_offers_its_node_and_each_lane_has_its_port(tmp_path):
    site = TlsSite({"bob": "bob.invalid"}, ports=range(7100, 7102), unasked=2)
    with site.meet("bob", 1, tmp_path, "192.0.2.7") as meeting:  # with a given port, nothing is opened yet
        assert (meeting.offer["node"], meeting.offer["port"]) == ("192.0.2.7", "7101")
    (tmp_path / "next").mkdir()
    with pytest.raises(InputError, match="2 worker ports"), site.meet("bob", 2, tmp_path / "next", None):
        pass
    assert [site.default_workers(cores) for cores in (1, 8)] == [1, 2]
