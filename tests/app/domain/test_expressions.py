from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.domain.events.model import Event
from app.domain.expressions import expression as expression_module
from app.domain.expressions.expression import Errored, Expression
from app.domain.expressions.syntax import BadExpression
from app.domain.matching.fields import reader_of
from app.domain.rules.model import Rule
from app.domain.rules.notify import Notify
from app.domain.rules.ruleset import RuleSet


def event_with(**fields):
    basics = {"source": "s", "kind": "k", "name": "A", "status": "firing", "severity": "info"}
    return Event(**{**basics, **fields})


def evaluate(text, missing_is_empty=True, **fields):
    return Expression(text, missing_is_empty=missing_is_empty).evaluate(event_with(**fields))


def rule_when(number, text, **more):
    return Rule(name=f"r{number:04}", when=text, action=Notify("notify", ["ops"]), **more)


@pytest.mark.parametrize(
    ("text", "position", "advice"),
    [
        ("event.severty == 'critical'", "line 1, column 6", "Did you mean event.severity?"),
        ("event.team == 'db'", "line 1, column 6", "write event.labels.team"),
        ("true &&\n  severity == 'a'", "line 2, column 3", "Did you mean event.severity?"),
        ("event.name == DiskFull", "line 1, column 15", "put text in quotes"),
        ("event.name = 'A'", "line 1, column 12", "An expression looks like"),
        ("event.labels.count > 3", "line 1, column 20", "convert with int()"),
        ("", "line 1", "An expression looks like"),
        ("event.name", "line 1, column 1", "gives string, not a boolean"),
        ("dyn(event).anything", "line 1, column 1", "not a boolean"),
        ("(" * 99 + "true" + ")" * 99, "line 1, column 1", "fewer brackets"),
        ("'é' != '' &&\nevent.host.matches('(')", "line 2, column 20", "bad regular expression"),
        ("matches(event.host, '(?=a)')", "line 1, column 21", "RE2 syntax"),
        ("event.host.matches(event.labels.p)", "line 1, column 32", "must be a literal"),
        ("event.host.matches('(.{30}){30}')", "line 1, column 20", "too costly"),
        ("event.labels.exists(k, k.matches('.{99}'))", "line 1, column 34", "too costly"),
        ("event.labels.all(a, event.labels.all(b, a == b))", "line 1", "nested in a loop"),
        ("event.labels.map(a, a).map(a, a).exists(a, a == '')", "line 1", "chain"),
        ("event.labels.all(a, a in [" + "a," * 200 + "a])", "line 1", "body is too costly"),
        ("+".join(["event.summary"] * 20) + " == ''", "line 1", "joining"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_expression_is_refused_with_its_position_and_the_remedy(text, position, advice):
    with pytest.raises(BadExpression) as refusal:
        Expression(text, missing_is_empty=True)

    assert str(refusal.value).startswith(position)
    assert advice in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("event.labels.env != 'dev'", True),
        ("event.labels['app.kubernetes.io/name'] == ''", True),
        ("event.annotations.runbook.startsWith('http')", False),
        ("['env', 'team'].exists(k, event.labels[k] == 'db')", True),
        ("[event].exists(e, e.name == 'A' && e.labels.team == 'db')", True),
        ("has(event.labels.env) || 'env' in event.labels", False),
        ("event.labels.env == '' && size(event.labels) == 1", True),
        ("event.labels.filter(k, k != 'x').exists(k, event.labels[k].matches('^d'))", True),
    ],
)
def test_a_missing_label_reads_as_empty_and_is_still_absent(text, result):
    assert evaluate(text, labels={"team": "db"}) is result


def test_a_strict_expression_says_which_label_is_missing():
    result = evaluate("event.labels.env != 'dev'", missing_is_empty=False)

    assert result == Errored("the event has no label or annotation env")


def test_an_error_is_neither_true_nor_false():
    assert isinstance(evaluate("int(event.labels.count) > 3", labels={"count": "many"}), Errored)


def test_an_overrun_counts_as_an_error_and_later_rules_still_run(monkeypatch):
    monkeypatch.setattr(expression_module, "MOST_SECONDS", -1)
    rules = RuleSet(
        [rule_when(1, "event.labels.exists(k, k == 'x')", stop=True), rule_when(2, "true")]
    )

    first, second = rules.matching(event_with())

    assert "ran for longer" in first.error
    assert second.error is None


@pytest.mark.parametrize(
    ("text", "conditions"),
    [
        ("A && B && C", ["A", "B", "C"]),
        (" (A && (B)) && (A || C)\n", ["A", "(B)", "(A || C)"]),
        ("((A && B))", ["A", "B"]),
        ("A || B && C", ["A || B && C"]),
        ("'é😀 && (' != '' && // why\n B", ["'é😀 && (' != ''", "// why\n B"]),
    ],
)
def test_conditions_are_split_in_their_authors_words(text, conditions):
    def spelt_out(letters):
        return letters.translate({ord(c): f"event.name == '{c.lower()}'" for c in "ABC"})

    parts = Expression(spelt_out(text), missing_is_empty=True).conditions

    assert [part.text for part in parts] == [spelt_out(condition) for condition in conditions]


WORDS = st.sampled_from(["", "a", "b", "ab", "a.", "é\n"])
LITERALS = WORDS.map(repr)
FIELDS = st.sampled_from(["event.name", "event.host", "event.labels.x", "event.labels['y.z']"])
TESTS = st.one_of(
    st.builds("{} {} {}".format, FIELDS, st.sampled_from(["==", "!=", "<"]), LITERALS | FIELDS),
    st.builds("{} == {}".format, LITERALS, FIELDS),
    st.builds("{} in [{}, {}]".format, FIELDS, LITERALS, LITERALS | FIELDS),
    st.builds(
        "{}.{}({})".format,
        FIELDS,
        st.sampled_from(["startsWith", "endsWith", "contains", "matches"]),
        LITERALS,
    ),
    st.builds("{}.startsWith({})".format, LITERALS, FIELDS),
    st.sampled_from(
        ["has(event.labels.x)", "'y.z' in event.labels", "has(event.host)", "int(event.host) > 0"]
    ),
)
EXPRESSIONS = st.recursive(
    TESTS,
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(["&&", "||"]), inner)
        | st.builds("!({})".format, inner)
    ),
    max_leaves=5,
)
LABELS = st.dictionaries(st.sampled_from(["x", "y.z"]), WORDS.filter(bool))


@settings(max_examples=400)
@given(
    st.lists(EXPRESSIONS, max_size=5),
    st.lists(st.builds(event_with, name=WORDS, host=WORDS, labels=LABELS), max_size=5),
)
def test_the_index_never_changes_which_rules_match(texts, events):
    rules = [rule_when(number, text) for number, text in enumerate(texts)]
    indexed = RuleSet(rules)

    for event in events:
        scanned = [rule for rule in rules if rule.compiled.evaluate(event) is not False]
        assert [match.rule for match in indexed.matching(event)] == scanned


@settings(max_examples=200)
@given(
    EXPRESSIONS,
    EXPRESSIONS,
    st.builds(event_with, name=WORDS, host=WORDS, labels=LABELS),
    st.booleans(),
)
def test_remembering_a_condition_never_changes_the_result(first, second, event, missing_is_empty):
    expression = Expression(f"{first} && {second}", missing_is_empty=missing_is_empty)
    values = tuple(reader_of(field)(event) for field in expression.fields)

    assert expression.evaluate(event) == expression.result_for(values)


def test_an_event_meets_only_the_rules_that_it_could_match(monkeypatch):
    shapes = [
        "event.severity == 'info' && event.name == 'N{0}'",
        "event.labels.team in ['t{0}', 'u{0}']",
        "event.host.matches('^h{0}-[0-9]+$') || event.summary.contains('<{0}>')",
        "has(event.labels.l{0}) && event.labels.env != 'dev'",
    ]
    cooldown = timedelta(minutes=1)
    rules = RuleSet(rule_when(n, shapes[n % 4].format(n), cooldown=cooldown) for n in range(1000))
    evaluated = []
    monkeypatch.setattr(Expression, "evaluate", lambda self, _: evaluated.append(self) or True)

    rules.matching(event_with(name="N4", host="h6-1", labels={"team": "u5", "l7": "yes"}))

    assert evaluated == [rule.compiled for rule in rules.in_order[4:8]]
