"""Plain words that are values, and those in the same places that are not."""

import pytest

from benchmarks import grouping_samples
from benchmarks.grouping_rules import Outcome, outcome_of
from tests.issues.in_memory import issues_of, report


def filled(sentence, words, tool):
    return issues_of([report(sentence.format(word), tool_name=tool) for word in words.split(",")])


@pytest.mark.parametrize("tool", [None, "run"])
@pytest.mark.parametrize(
    ("sentence", "names"),
    [
        ("{}[4120]: cannot map a shared region", "cupsd,WindowServer,postgres"),
        ("Message 7 sent to queue {}", "gateway-eu,ledger,orders,billing"),
        ("Export 12 was cancelled by {}", "bob,j.doe,priya"),
        ("Too many login attempts for {} in 60 s", "bob,oracle,priya"),
        ('role "{}" does not exist', "alice,bob,svc_backup"),
        ("Upload of '{}' was rejected", "my notes.pdf,a.png,Q3 sales final.xlsx"),
        ("No route to {}", "a.orders.media,db.example.com,10.0.0.1"),
        ("Flushed rows=4, last={}", "17,null"),
        ("Customer {} changed the address", "Mei Okafor,Garcia"),
        ("{}: quote is 37 seconds stale", "IBM,BHP,T,ALL"),
        ("The price of {} is stale", "IBM,BHP,GNP"),
    ],
)
def test_a_name_is_a_variable(tool, sentence, names):
    assert set(filled(sentence, names, tool)) == {0}


@pytest.mark.parametrize("tool", [None, "run"])
@pytest.mark.parametrize(
    ("sentence", "words"),
    [
        ("A field is empty ({})", "price,volume"),
        ("[{}] must be a number", "price,volume"),
        ("Cannot reach port 80 ({})", "ECONNREFUSED,ETIMEDOUT,timeout"),
        ("{}(13) failed", "open,read,write"),
        ("Detected queue {}", "overflow,underflow,corruption"),
        ("Stopped in database {}", "backup,migration,recovery"),
        ("Results cannot be sorted by {}", "price,volume,sector"),
        ('column "{}" does not exist', "price,volume"),
        ("ModuleNotFoundError: No module named '{}'", "numpy,pandas"),
        ('The "{}" is too high', "price,volume"),
        ("Rejected price={}", "-5,null"),
        ("The quote has {} five times too high", "EPS,ROE"),
        ("Quote is incomplete: {} is null", "BID,ASK,BETA"),
        ("get_quote returned null for {}", "BID,ASK,BETA"),
        ("cannot copy {} the sequence", "from,to"),
        ("permission denied for {}", "language 7,large object 7,foreign server 7"),
        ("Waiting for a write to the {}", "relation map file,data file of a table"),
    ],
)
def test_the_word_that_names_the_fault_is_not_a_variable(tool, sentence, words):
    assert filled(sentence, words, tool) == [*range(words.count(",") + 1)]


@pytest.mark.parametrize(
    "sentence", ["({}) took too many steps", "Cannot read quote[{}]", 'Cannot parse "{}"', "Cannot read a.bc.{}"]
)
def test_a_word_that_is_set_off_is_a_name_unless_it_may_be_a_tools_field(sentence):
    assert filled(sentence, "ledger,margin", None) == [0, 0]
    assert filled(sentence, "ledger,margin", "run") == [0, 1]


@pytest.mark.parametrize(("name", "accuracy", "joined"), [("first", 0.85, 21), ("second", 0.7, 22)])
def test_the_samples_group_as_well_as_the_manual_says(name, accuracy, joined):
    outcomes = [outcome_of(labelled) for _, labelled in grouping_samples.messages(name)]
    prose = outcome_of(grouping_samples.reports(name))
    assert sum(each.accuracy for each in outcomes) / len(outcomes) >= accuracy
    assert prose.joined >= joined
    assert sum(each.wrong for each in [*outcomes, prose]) == 0


def test_accuracy_metrics():
    outcome = Outcome([(1, "a"), (1, "a"), (2, "b"), (2, "c"), (3, "b")])
    assert (outcome.accuracy, outcome.repeats, outcome.joined, outcome.wrong) == (0.4, 2, 1, 1)
