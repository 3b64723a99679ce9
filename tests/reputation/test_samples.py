"""The demo's agents show the patterns that their descriptions claim."""

from domain.reputation.samples import FIRST_SAMPLE_AGENT, SAMPLE_CHAIN
from resolvers.demo.ratings import seed_ratings
from tests.reputation.chains import Chain


def test_the_tools_find_each_samples_pattern_and_seeding_again_adds_nothing(project):
    chain = Chain(project)

    def ask(tool, number, **arguments):
        return chain.ask(tool, agentId=FIRST_SAMPLE_AGENT + number, chainId=SAMPLE_CHAIN, forceFresh=True, **arguments)

    project.run(seed_ratings)
    total = ask("getMyFeedbacks", 0)["total"]
    project.run(seed_ratings)
    assert ask("getMyFeedbacks", 0)["total"] == total
    assert ask("getRootCauseAnalysis", 0)["analysis"]["primaryCause"]["subject"] == "bridge"
    assert ask("getReputationReport", 1)["report"]["keyMetrics"]["overallHealth"] == "excellent"
    assert ask("getReputationReport", 2)["report"]["analysis"]["concerns"][0]["area"] == "A flood from one client"
    assert ask("getRootCauseAnalysis", 3, threshold=0)["analysis"]["primaryCause"]["kind"] == "time"
    assert ask("getReputationSummary", 4)["excluded"] == {"revoked": 1, "measure": 24, "flag": 24, "outOfRange": 1}
