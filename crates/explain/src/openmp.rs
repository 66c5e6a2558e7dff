//! Checks what the user's `omp for` and `omp simd` directives promise against the loop's dependences.

use std::cmp::Ordering;
use std::iter::successors;

use frontend::{Directive, Sharing};
use ir::{Accumulation, Array, ArrayKind, Loop, Position, VarId, VarKind};
use itertools::Itertools;
use opt::dependence::{Finding, Kind};
use report::{Rule, Warning};

use super::regions::Checked;
use super::{Places, Subject, ends};

/// The `reduction` operators for which a mismatch is surely a mistake. The logical ones often stand in for bitwise
/// ones.
const ARITHMETIC: [&str; 8] = ["+", "-", "*", "&", "|", "^", "min", "max"];

/// `subject` is None if the loop could not be analysed. Its shared scalars are found all the same.
pub fn check(
    directive: &Directive,
    subject: Option<&Subject>,
    regions: &Checked,
    places: &Places,
) -> Vec<Warning> {
    let checker = subject.map(|subject| Checker { directive, subject, regions });
    let warning = |rule, name: &str, at, message, label: &str| Warning {
        rule,
        variable: name.into(),
        message,
        help: None,
        witness: None,
        evidence: vec![(places.reference(at), label.into())],
    };
    // Assignments that the dependences do not cover, such as those to an inner loop's counter.
    let unanalysed = directive.assignments.iter().filter(|(name, at)| {
        directive.threads
            && !regions.is_protected(*at)
            && directive.sharing[name] == Sharing::Shared
            && !subject.is_some_and(|subject| subject.stores_to(name))
    });
    let shared = unanalysed.map(|(name, at)| {
        let message = format!("`{}` shares {name}, which its iterations assign", directive.name);
        let plain = warning(Rule::SharedVariable, name, *at, message, "assigned here");
        checker.as_ref().and_then(|checker| checker.shared_counter(&plain, *at)).unwrap_or(plain)
    });
    let unset = directive.unset.iter().map(|(name, at)| {
        let message = format!("`private({name})` leaves {name} without a value, and the loop gives it none");
        Warning {
            help: Some(format!("use `firstprivate({name})`")),
            ..warning(Rule::WrongClause, name, *at, message, "read here")
        }
    });
    let races = checker.iter().flat_map(Checker::races);
    races.chain(shared).chain(unset).unique_by(|warning| warning.variable.clone()).collect()
}

/// How a loop uses a variable on which it carries a dependence.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Usage {
    /// It advances by a fixed amount.
    Induction,
    /// Each iteration writes it before reading it.
    Temporary,
    /// It is only updated, with this operator.
    Accumulator(&'static str),
    Carried,
}

struct Checker<'a> {
    directive: &'a Directive,
    subject: &'a Subject<'a>,
    regions: &'a Checked<'a>,
}

impl Checker<'_> {
    /// The counters of the loops that the directive applies to: several under `collapse`.
    fn counters(&self) -> Vec<VarId> {
        let sites = successors(Some(self.subject.site), |site| site.inner.first()).take(self.directive.loops);
        sites.filter_map(|site| Some(self.subject.study.loop_at(site.at())?.counter)).collect()
    }

    fn races(&self) -> Vec<Warning> {
        let study = self.subject.study;
        let carried = self.counters().into_iter().flat_map(|counter| study.carried_by(counter));
        let is_race = |found: &&Finding| {
            found.dependence.is_proved()
                && !self.is_synchronized(found)
                && !self.is_in_doubt(found)
                && !study.is_coincidence(found)
        };
        let races =
            carried.filter(is_race).sorted_by_cached_key(|race| (race.array(), study.obscurity(race)));
        races.as_slice().chunk_by(|a, b| a.array() == b.array()).filter_map(|same| self.race(same)).collect()
    }

    /// Whether the directive, or a construct inside the loop, takes care of the dependence.
    fn is_synchronized(&self, finding: &Finding) -> bool {
        let [source, sink] = ends(finding);
        if self.directive.threads {
            let places = [source, sink].map(|end| end.reference.access.at);
            return places.iter().all(|&at| self.directive.is_exclusive(at))
                || places.iter().any(|&at| self.regions.is_protected(at));
        }
        // SIMD execution preserves lexically forward dependences.
        let is_forward =
            (source.statement, source.reference.writes) < (sink.statement, sink.reference.writes);
        let is_far = |length| !self.subject.study.may_be_nearer(finding, length);
        is_forward || self.directive.safe_length.is_some_and(is_far)
    }

    /// Whether a call or jump that the study left out could change which elements the two ends reach.
    fn is_in_doubt(&self, finding: &Finding) -> bool {
        let Subject { nest, study, .. } = self.subject;
        let array = &nest.arrays[finding.array()];
        let is_assigned = self.directive.assignments.iter().any(|(name, _)| name == root(&array.name));
        let in_subscripts = |&var: &VarId| ends(finding).iter().any(|end| end.reference.access.mentions(var));
        let mut vars = finding.condition.vars().into_iter().filter(in_subscripts);
        let may_change = |var| matches!(&nest.vars[var].kind, VarKind::Input(origin) if origin.addressable);
        !study.written.obstacles.is_empty() && array.is_memory() && (is_assigned || vars.any(may_change))
    }

    /// `findings` are all on one array, the easiest to understand first.
    fn race(&self, findings: &[&Finding]) -> Option<Warning> {
        let (subject, directive, plainest) = (self.subject, &self.directive.name, findings[0]);
        let (array, usage) = (&subject.nest.arrays[plainest.array()], self.usage(findings));
        let name = &array.name;
        let (rule, claim, finding) = match self.sharing(array, plainest)? {
            Sharing::Shared if usage == Usage::Temporary || array.is_scalar() && usage != Usage::Carried => {
                // No value is meant to pass between iterations, so the fault is that both write.
                let output = findings.iter().find(|found| found.dependence.kind == Kind::Output);
                let finding = output.filter(|_| usage == Usage::Temporary).unwrap_or(&plainest);
                (Rule::SharedVariable, format!("`{directive}` shares {name}"), *finding)
            }
            Sharing::Shared => {
                (Rule::CarriedDependence, format!("`{directive}` breaks a dependence on {name}"), plainest)
            }
            Sharing::Private(clause) => {
                let passes_on = usage == Usage::Induction
                    || usage != Usage::Temporary && plainest.dependence.kind == Kind::Flow;
                let is_certain = array.is_scalar() && subject.study.written.obstacles.is_empty();
                let claim = format!("`{clause}({name})` withholds its value from later iterations");
                (passes_on && is_certain).then_some((Rule::WrongClause, claim, plainest))?
            }
            Sharing::Reduction(declared) => {
                let (claim, finding) = self.wrong_reduction(name, &declared, usage, findings)?;
                (Rule::WrongClause, claim, finding)
            }
            Sharing::PerThread | Sharing::OfCaller | Sharing::Counted => return None,
        };
        let witness = subject.study.witness(finding)?;
        Some(Warning {
            rule,
            variable: name.clone(),
            message: format!("{claim}: {}", subject.collision(finding, &witness)),
            help: self.remedy(array, usage),
            witness: Some(subject.named(&witness)),
            evidence: subject.labels(finding, &witness),
        })
    }

    fn usage(&self, findings: &[&Finding]) -> Usage {
        let (subject, array) = (self.subject, findings[0].array());
        let scalars = &subject.study.written.scalars[&findings[0].counter()];
        if subject.names(scalars.inductions.iter().copied()).contains(&subject.nest.arrays[array].name) {
            return Usage::Induction;
        }
        if scalars.written_first.contains(&array) || subject.judgement.private.contains(&array) {
            return Usage::Temporary;
        }
        let operator =
            findings.iter().map(|finding| finding.accumulation.and_then(operator)).all_equal_value();
        operator.ok().flatten().map_or(Usage::Carried, Usage::Accumulator)
    }

    fn remedy(&self, array: &Array, usage: Usage) -> Option<String> {
        let name = &array.name;
        let takes_clause = array.is_scalar() && root(name) == name;
        Some(match usage {
            Usage::Induction => format!("compute {name} from the counter, or use `linear({name}: STEP)`"),
            Usage::Temporary if takes_clause => {
                format!("use `private({name})`, or `lastprivate({name})` if it is read after the loop")
            }
            Usage::Temporary => {
                format!("each iteration fills {name} before it reads it, so give each its own")
            }
            Usage::Accumulator(operator) if takes_clause => format!("use `reduction({operator}: {name})`"),
            Usage::Accumulator(_) if self.directive.threads => {
                "put each update in `#pragma omp critical`".into()
            }
            Usage::Accumulator(_) | Usage::Carried => return None,
        })
    }

    /// What is wrong with a `reduction` clause, where that is beyond doubt.
    fn wrong_reduction<'f>(
        &self,
        name: &str,
        declared: &str,
        usage: Usage,
        findings: &[&'f Finding],
    ) -> Option<(String, &'f Finding)> {
        let clause = format!("`reduction({declared}: {name})`");
        if !ARITHMETIC.contains(&declared) {
            return None;
        }
        if let Usage::Accumulator(used) = usage {
            return (ARITHMETIC.contains(&used) && used != declared.replace('-', "+"))
                .then(|| (format!("{clause} does not match the loop's `{used}`"), findings[0]));
        }
        let is_stored = |finding: &&&Finding| {
            let reader = &self.subject.study.analysis.statements[finding.dependence.sink.statement].assign;
            let target = reader.target.array;
            finding.dependence.kind == Kind::Flow
                && target != finding.array()
                && self.subject.nest.arrays[target].is_memory()
        };
        let finding = findings.iter().find(is_stored)?;
        Some((format!("{clause} leaves each iteration only a partial result to read"), finding))
    }

    /// How the threads share the storage. None if it is not the user's, or is declared in the loop.
    fn sharing(&self, array: &Array, finding: &Finding) -> Option<Sharing> {
        let of = |name: &str| self.directive.sharing.get(root(name));
        let Some(origin) = array.origin() else {
            let is_assigned = self.directive.assignments.iter().any(|(name, _)| *name == array.name);
            return of(&array.name).filter(|_| is_assigned && !array.synthetic).cloned();
        };
        // A clause on a pointer does not cover its target, unless each thread has a buffer or an element of its own.
        let is_behind_pointer =
            matches!(array.kind, ArrayKind::Pointer { .. }) || origin.place.is_behind_pointer();
        let access = &finding.dependence.sink.reference.access;
        let is_invariant = !access.mentions(finding.counter());
        let picks_slot = self.subject.nest.vars.iter().any(|(id, var)| {
            let varies = matches!(of(&var.name), Some(Sharing::PerThread | Sharing::Private(_)));
            varies && matches!(var.kind, VarKind::Input(_)) && access.mentions(id)
        });
        Some(match of(&array.name) {
            _ if is_invariant && picks_slot => Sharing::PerThread,
            Some(own @ Sharing::Reduction(_)) => own.clone(),
            Some(Sharing::PerThread) if is_invariant => Sharing::PerThread,
            Some(own) if !is_behind_pointer => own.clone(),
            _ => Sharing::Shared,
        })
    }

    /// Adds a witness to the `plain` warning, if the variable is an inner loop's counter.
    fn shared_counter(&self, plain: &Warning, at: Position) -> Option<Warning> {
        let (subject, name) = (self.subject, &plain.variable);
        let counts = |inner: &&Loop| inner.at <= at && subject.nest.vars[inner.counter].name == *name;
        let inner = subject.nest.loops().filter(counts).max_by_key(|inner| inner.at)?;
        let statement = subject.study.statements_in(inner.counter).next()?;
        let mut witness = subject.study.repetition(statement, subject.for_loop.counter)?;
        let level = witness.source.iter().position(|&(var, _)| var == subject.for_loop.counter)?;
        [&mut witness.source, &mut witness.sink].into_iter().for_each(|values| values.truncate(level + 1));
        let [first, second] = subject.iterations(&witness);
        Some(Warning {
            message: format!(
                "`{}` shares {name}: iteration {second} overwrites {name}, which iteration {first} wrote",
                self.directive.name
            ),
            help: Some(format!("declare {name} in its own loop, or add `private({name})`")),
            witness: Some(subject.named(&witness)),
            ..plain.clone()
        })
    }
}

/// Its name in a `reduction` clause.
fn operator(how: Accumulation) -> Option<&'static str> {
    match how {
        Accumulation::Operator(op) => Some(op.syntax().0),
        Accumulation::Extreme(Ordering::Less) => Some("min"),
        Accumulation::Extreme(_) => Some("max"),
        Accumulation::Latest => None,
    }
}

/// The variable that a name such as `grid->cells` begins with.
pub fn root(name: &str) -> &str {
    name.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap_or(name)
}
