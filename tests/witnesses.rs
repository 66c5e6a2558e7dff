//! `explain` on seeded nests, against a list of every access that they make. The two share no code.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use fastrand::Rng;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::common::Folder;

const COUNTERS: [&str; 3] = ["i", "j", "k"];
const NESTS: u64 = 80;

/// A factor for each counter around it, and a constant.
struct Subscript(Vec<i64>, i64);

struct Reference {
    array: &'static str,
    subscripts: Vec<Subscript>,
}

enum Node {
    /// From `low`, or from the counter of an outer loop, to `high`. A negative step runs the other way.
    Loop { line: u64, low: Result<i64, usize>, high: i64, step: i64, body: Vec<Node> },
    /// The write stands on this line, and the read on the next.
    Assign { line: u64, write: Reference, read: Reference },
}

/// The line of a loop, the value of its counter, and its step.
type Iteration = (u64, i64, i64);

/// One read or write as it happens.
struct Access {
    line: u64,
    writes: bool,
    element: (&'static str, Vec<i64>),
    loops: Vec<Iteration>,
}

struct Generator {
    rng: Rng,
    text: String,
}

impl Generator {
    /// Gives the line's number.
    fn emit(&mut self, line: &str) -> u64 {
        writeln!(self.text, "{line}").unwrap();
        self.text.lines().count() as u64
    }

    fn nest(&mut self, depth: usize) -> Node {
        let (rng, name) = (&mut self.rng, COUNTERS[depth]);
        let low = if depth > 0 && rng.bool() { Err(rng.usize(..depth)) } else { Ok(rng.i64(-2..3)) };
        let (high, step) = (rng.i64(3..8), rng.choice([1, 1, 1, 2, 3, -1, -1, -2]).unwrap());
        let from = low.map_or_else(|outer| COUNTERS[outer].into(), |low| low.to_string());
        let line = self.emit(&match step {
            1.. => format!("for (int {name} = {from}; {name} <= {high}; {name} += {step}) {{"),
            _ => format!("for (int {name} = {high}; {name} >= {from}; {name} -= {}) {{", -step),
        });
        let body = (0..self.rng.usize(1..3)).map(|_| match depth < 2 && self.rng.u8(..3) == 0 {
            true => self.nest(depth + 1),
            false => self.assign(depth + 1),
        });
        let body = body.collect();
        self.emit("}");
        Node::Loop { line, low, high, step, body }
    }

    fn assign(&mut self, depth: usize) -> Node {
        let [write, read] = [(); 2].map(|()| self.reference(depth));
        let line = self.emit(&format!("{} =", write.text()));
        self.emit(&format!("{} / 2 + 1;", read.text()));
        Node::Assign { line, write, read }
    }

    fn reference(&mut self, depth: usize) -> Reference {
        let rng = &mut self.rng;
        let (array, rank) = rng.choice([("a", 1), ("a", 1), ("b", 2), ("b", 2), ("t", 0)]).unwrap();
        let subscript = |_| {
            let factors = (0..depth).map(|_| rng.choice([0, 0, 1, 1, 1, 2, -1, 4]).unwrap()).collect();
            Subscript(factors, rng.i64(98..104))
        };
        Reference { array, subscripts: (0..rank).map(subscript).collect() }
    }
}

impl Reference {
    fn text(&self) -> String {
        let subscript = |Subscript(factors, constant): &Subscript| {
            let terms = factors.iter().zip(COUNTERS).map(|(factor, name)| format!("{factor} * {name} + "));
            format!("[{}{constant}]", terms.format(""))
        };
        format!("{}{}", self.array, self.subscripts.iter().map(subscript).format(""))
    }

    fn access(&self, line: u64, writes: bool, loops: &[Iteration]) -> Access {
        let value = |Subscript(factors, constant): &Subscript| {
            constant + factors.iter().zip(loops).map(|(factor, iteration)| factor * iteration.1).sum::<i64>()
        };
        Access {
            line,
            writes,
            element: (self.array, self.subscripts.iter().map(value).collect()),
            loops: loops.to_vec(),
        }
    }
}

fn run(node: &Node, loops: &[Iteration], trace: &mut Vec<Access>) {
    match node {
        Node::Assign { line, write, read } => {
            trace.extend([read.access(line + 1, false, loops), write.access(*line, true, loops)]);
        }
        &Node::Loop { line, low, high, step, ref body } => {
            let values = low.unwrap_or_else(|outer| loops[outer].1)..=high;
            let values = if step > 0 { values.collect_vec() } else { values.rev().collect() };
            for value in values.into_iter().step_by(step.unsigned_abs() as usize) {
                body.iter().for_each(|inner| run(inner, &[loops, &[(line, value, step)]].concat(), trace));
            }
        }
    }
}

/// The line of the loop that lists a dependence, whether it carries it, and the lines of its two ends.
type Key = (u64, bool, u64, u64);

fn collisions(trace: &[Access]) -> BTreeMap<Key, Vec<[&Access; 2]>> {
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for accesses in trace.iter().into_group_map_by(|access| &access.element).into_values() {
        for [first, second] in accesses.into_iter().array_combinations().filter(|[a, b]| a.writes || b.writes)
        {
            let common = common_loops(first, second);
            let carrier = common.iter().find(|(own, other)| own.1 != other.1);
            let is_one_statement = !first.writes && first.line == second.line + 1;
            if carrier.is_some() || !is_one_statement {
                let lister = carrier.or(common.last()).unwrap().0.0;
                found
                    .entry((lister, carrier.is_some(), first.line, second.line))
                    .or_default()
                    .push([first, second]);
            }
        }
    }
    found
}

/// The loops, by line, in which a value of an array passes from one iteration to another.
fn handed_on(trace: &[Access]) -> Vec<(u64, &'static str)> {
    let (mut writers, mut found) = (BTreeMap::new(), Vec::new());
    for access in trace {
        if access.writes {
            writers.insert(&access.element, access);
        } else if let Some(writer) = writers.get(&access.element) {
            let carrier = common_loops(writer, access).into_iter().find(|(own, other)| own.1 != other.1);
            found.extend(carrier.map(|(own, _)| (own.0, access.element.0)));
        }
    }
    found
}

fn common_loops(first: &Access, second: &Access) -> Vec<(Iteration, Iteration)> {
    first.loops.iter().copied().zip(second.loops.iter().copied()).take_while(|(a, b)| a.0 == b.0).collect()
}

/// The dependence as the JSON should give it, less its places and its witness.
fn expected(pairs: &[[&Access; 2]]) -> Value {
    let [first, second] = pairs[0];
    let kind = [["", "anti"], ["flow", "output"]][usize::from(first.writes)][usize::from(second.writes)];
    let along = |level: usize| {
        let step = first.loops[level].2;
        let distances = pairs.iter().map(|[a, b]| (b.loops[level].1 - a.loops[level].1) * step.signum());
        let distance = distances
            .clone()
            .all_equal_value()
            .ok()
            .filter(|distance| distance % step == 0)
            .map(|distance| distance / step.abs());
        let direction = match distances.map(i64::signum).sorted().dedup().collect_vec()[..] {
            [1] => "<",
            [0] => "=",
            [-1] => ">",
            [0, 1] => "<=",
            [-1, 0] => ">=",
            [-1, 1] => "!=",
            _ => "*",
        };
        (distance, direction)
    };
    let (distance, direction): (Vec<_>, Vec<_>) = (0..common_loops(first, second).len()).map(along).unzip();
    json!([kind, first.element.0, distance, direction])
}

fn counters(access: &Access) -> Value {
    COUNTERS.iter().zip(&access.loops).map(|(name, iteration)| (*name, iteration.1)).collect()
}

#[test]
fn verdicts_distances_and_witnesses_agree_with_enumeration() {
    let mut generator = Generator { rng: Rng::new(), text: "double a[300], b[300][300];\n".into() };
    let mut traces = Vec::new();
    for seed in 0..NESTS {
        generator.rng = Rng::with_seed(seed);
        generator.emit(&format!("void f{seed}(void) {{ double t = 0;"));
        let mut trace = Vec::new();
        run(&generator.nest(0), &[], &mut trace);
        traces.push(trace);
        generator.emit("}");
    }
    let real: BTreeMap<_, _> = traces.iter().flat_map(|trace| collisions(trace)).collect();
    let flows: BTreeSet<_> = traces.iter().flat_map(|trace| handed_on(trace)).collect();

    let loops = Folder::with(&[("a.c", &generator.text)]).explain("a.c", &[]);
    for report in &loops {
        let line = report["line"].as_u64().unwrap();
        let is_private = |array: &str| report["private"].as_array().unwrap().contains(&json!(array));
        assert!(
            !flows.iter().any(|flow| flow.0 == line && is_private(flow.1)),
            "{report} makes too much private"
        );
        let own =
            real.iter().filter(|(key, pairs)| key.0 == line && !(key.1 && is_private(pairs[0][0].element.0)));
        let mut missing: BTreeSet<_> = own.map(|(key, _)| *key).collect();
        let verdict = if missing.iter().any(|key| key.1) { "sequential" } else { "parallel" };
        assert_eq!(report["verdict"], verdict, "{report}");
        for dependence in report["dependences"].as_array().unwrap() {
            let [source, sink] = ["source", "sink"].map(|end| dependence[end]["line"].as_u64().unwrap());
            let key = (line, dependence["carried"] == true, source, sink);
            assert!(missing.remove(&key), "{dependence} is not real");
            assert_eq!(
                json!([
                    dependence["kind"],
                    dependence["variable"],
                    dependence["distance"],
                    dependence["direction"]
                ]),
                expected(&real[&key]),
                "{dependence}"
            );
            let shown = [dependence["witness"]["source"].clone(), dependence["witness"]["sink"].clone()];
            assert!(
                real[&key].iter().any(|pair| pair.map(counters) == shown),
                "{dependence} has a false witness"
            );
        }
        // Of a scalar that each iteration writes first, only the order of the writes matters.
        missing.retain(|key| {
            let [first, second] = real[key][0];
            !key.1 || first.element.0 != "t" || flows.contains(&(line, "t")) || first.writes && second.writes
        });
        assert_eq!(missing, BTreeSet::new(), "{report}");
    }
    assert!(loops.iter().filter(|report| report["private"] != json!([])).count() >= 5);
    let verdicts = loops.iter().counts_by(|report| &report["verdict"]);
    assert!(
        verdicts.len() == 2 && verdicts.values().all(|&count| count >= 25),
        "{verdicts:?} test too little"
    );
}
