//! Checks what the user's `omp for` and `omp simd` directives promise against the loop's dependences.

use std::cmp::Ordering;
use std::iter::successors;

use frontend::{Directive, Sharing};
use ir::{Accumulation, Array, ArrayKind, Position, VarId, VarKind};
use itertools::Itertools;
use opt::dependence::{Finding, Kind};
use report::{Rule, Warning};

use super::{Places, Subject};

/// The operators of `reduction` that cannot stand in for one another, as `|` and `||` often do.
const ARITHMETIC: [&str; 8] = ["+", "-", "*", "&", "|", "^", "min", "max"];

/// `subject` is None if the loop could not be analysed. Its shared scalars are found all the same.
pub fn check(directive: &Directive, subject: Option<&Subject>, places: &Places) -> Vec<Warning> {
    let checker = subject.map(|subject| Checker { directive, subject });
    let warning = |rule, name: &str, at, message, label: &str| Warning {
        rule,
        variable: name.into(),
        message,
        help: None,
        witness: None,
        evidence: vec![(places.reference(at), label.into())],
    };
    // An inner loop's counter is no part of the dependences.
    let unanalysed = directive.assignments.iter().filter(|(name, _)| {
        directive.threads
            && directive.sharing[name] == Sharing::Shared
            && !subject.is_some_and(|it| it.stores_to(name))
    });
    let shared = unanalysed.map(|(name, at)| {
        let message = format!("`{}` shares {name}, which its iterations assign", directive.name);
        let plain = warning(Rule::SharedVariable, name, *at, message, "assigned here");
        checker.as_ref().and_then(|it| it.shared_counter(&plain, *at)).unwrap_or(plain)
    });
    let unset = directive.unset.iter().map(|(name, at)| {
        let message = format!("`private({name})` leaves {name} without a value, and the loop gives it none");
        Warning {
            help: Some(format!("use `firstprivate({name})`")),
            ..warning(Rule::WrongClause, name, *at, message, "read here")
        }
    });
    checker
        .iter()
        .flat_map(Checker::races)
        .chain(shared)
        .chain(unset)
        .unique_by(|it| it.variable.clone())
        .collect()
}

/// What a loop does with a variable that its iterations collide on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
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
}

impl Checker<'_> {
    /// The counters of the loops that the directive takes.
    fn counters(&self) -> Vec<VarId> {
        let sites = successors(Some(self.subject.site), |site| site.inner.first()).take(self.directive.loops);
        sites.filter_map(|site| Some(self.subject.study.loop_at(site.at())?.counter)).collect()
    }

    fn races(&self) -> Vec<Warning> {
        let study = self.subject.study;
        let carried = self.counters().into_iter().flat_map(|counter| study.carried_by(counter));
        let open =
            carried.filter(|it| it.dependence.is_proved() && !self.is_kept(it) && !self.is_in_doubt(it));
        let by_array =
            open.sorted_by_cached_key(|it| (it.array(), study.obscurity(it))).chunk_by(|it| it.array());
        by_array.into_iter().filter_map(|(_, findings)| self.race(&findings.collect_vec())).collect()
    }

    /// Whether the directive, or a construct inside the loop, takes care of the dependence.
    fn is_kept(&self, finding: &Finding) -> bool {
        let (source, sink) = (&finding.dependence.source, &finding.dependence.sink);
        if self.directive.threads {
            return [source, sink].iter().all(|end| self.directive.is_exclusive(end.reference.access.at));
        }
        // Lanes keep the dependences that lead forward in the text.
        let is_forward =
            (source.statement, source.reference.writes) < (sink.statement, sink.reference.writes);
        let is_far = |length| !self.subject.study.may_be_nearer(finding, length);
        is_forward || self.directive.safe_length.is_some_and(is_far)
    }

    /// Whether something that the study left out may move one of the ends.
    fn is_in_doubt(&self, finding: &Finding) -> bool {
        let Subject { nest, study, .. } = self.subject;
        let array = &nest.arrays[finding.array()];
        let is_assigned = self.directive.assignments.iter().any(|(name, _)| name == root(&array.name));
        let mut vars = finding.condition.vars().into_iter().filter(|&var| {
            [&finding.dependence.source, &finding.dependence.sink]
                .iter()
                .any(|end| end.reference.access.mentions(var))
        });
        let may_change = |var| matches!(&nest.vars[var].kind, VarKind::Input(origin) if origin.addressable);
        !study.written.obstacles.is_empty() && array.is_memory() && (is_assigned || vars.any(may_change))
    }

    /// `findings` are all on one array, the plainest first.
    fn race(&self, findings: &[&Finding]) -> Option<Warning> {
        let (subject, directive, plainest) = (self.subject, &self.directive.name, findings[0]);
        let (array, role) = (&subject.nest.arrays[plainest.array()], self.role(findings));
        let name = &array.name;
        let (rule, claim, finding) = match self.sharing(array, plainest)? {
            Sharing::Shared if role == Role::Temporary || array.is_scalar() && role != Role::Carried => {
                // No value is meant to pass between iterations, so the fault is that both write.
                let writes =
                    findings.iter().find(|it| role == Role::Temporary && it.dependence.kind == Kind::Output);
                (Rule::SharedVariable, format!("`{directive}` shares {name}"), *writes.unwrap_or(&plainest))
            }
            Sharing::Shared => {
                (Rule::CarriedDependence, format!("`{directive}` breaks a dependence on {name}"), plainest)
            }
            Sharing::Private(clause) => {
                let passes_on = role == Role::Induction
                    || role != Role::Temporary && plainest.dependence.kind == Kind::Flow;
                let is_certain = array.is_scalar() && subject.study.written.obstacles.is_empty();
                let claim = format!("`{clause}({name})` withholds its value from later iterations");
                (passes_on && is_certain).then_some((Rule::WrongClause, claim, plainest))?
            }
            Sharing::Reduction(declared) => {
                let (claim, finding) = self.misreduction(name, &declared, role, findings)?;
                (Rule::WrongClause, claim, finding)
            }
            Sharing::PerThread | Sharing::OfCaller | Sharing::Counted => return None,
        };
        let witness = subject.study.witness(finding)?;
        Some(Warning {
            rule,
            variable: name.clone(),
            message: format!("{claim}: {}", subject.collision(finding, &witness)),
            help: self.remedy(array, role),
            witness: Some(subject.named(&witness)),
            evidence: subject.labels(finding, &witness),
        })
    }

    fn role(&self, findings: &[&Finding]) -> Role {
        let (subject, array) = (self.subject, findings[0].array());
        let scalars = &subject.study.written.scalars[&findings[0].counter()];
        if subject.names(scalars.inductions.iter().copied()).contains(&subject.nest.arrays[array].name) {
            return Role::Induction;
        }
        if scalars.written_first.contains(&array) || subject.judgement.private.contains(&array) {
            return Role::Temporary;
        }
        let operator = findings.iter().map(|it| it.accumulation.and_then(operator)).all_equal_value();
        operator.ok().flatten().map_or(Role::Carried, Role::Accumulator)
    }

    fn remedy(&self, array: &Array, role: Role) -> Option<String> {
        let name = &array.name;
        let takes_clause = array.is_scalar() && root(name) == name;
        Some(match role {
            Role::Induction => format!("compute {name} from the counter, or use `linear({name}: STEP)`"),
            Role::Temporary if takes_clause => {
                format!("use `private({name})`, or `lastprivate({name})` if it is read after the loop")
            }
            Role::Temporary => {
                format!("each iteration fills {name} before it reads it, so give each its own")
            }
            Role::Accumulator(operator) if takes_clause => format!("use `reduction({operator}: {name})`"),
            Role::Accumulator(_) if self.directive.threads => {
                "put each update in `#pragma omp critical`".into()
            }
            Role::Accumulator(_) | Role::Carried => return None,
        })
    }

    /// What is wrong with a `reduction` clause, where that is beyond doubt.
    fn misreduction<'f>(
        &self,
        name: &str,
        declared: &str,
        role: Role,
        findings: &[&'f Finding],
    ) -> Option<(String, &'f Finding)> {
        let clause = format!("`reduction({declared}: {name})`");
        if !ARITHMETIC.contains(&declared) {
            return None;
        }
        if let Role::Accumulator(used) = role {
            return (ARITHMETIC.contains(&used) && used != declared.replace('-', "+"))
                .then(|| (format!("{clause} does not match the loop's `{used}`"), findings[0]));
        }
        let is_stored = |it: &&&Finding| {
            let reader = &self.subject.study.analysis.statements[it.dependence.sink.statement].assign;
            let target = reader.target.array;
            it.dependence.kind == Kind::Flow
                && target != it.array()
                && self.subject.nest.arrays[target].is_memory()
        };
        Some((
            format!("{clause} leaves each iteration only a partial result to read"),
            findings.iter().find(is_stored)?,
        ))
    }

    /// How the threads share the storage. None if it is not the user's, or is declared in the loop.
    fn sharing(&self, array: &Array, finding: &Finding) -> Option<Sharing> {
        let of = |name: &str| self.directive.sharing.get(root(name));
        let Some(origin) = array.origin() else {
            let is_assigned = self.directive.assignments.iter().any(|(name, _)| *name == array.name);
            return of(&array.name).filter(|_| is_assigned && !array.made_up).cloned();
        };
        // The clause on a pointer says nothing of its target, unless that is a buffer or a slot of each thread's own.
        let is_behind_pointer =
            matches!(array.kind, ArrayKind::Pointer { .. }) || origin.place.is_behind_pointer();
        let access = &finding.dependence.sink.reference.access;
        let stands_still = !access.mentions(finding.counter());
        let picks_slot = self.subject.nest.vars.iter().any(|(id, var)| {
            let varies = matches!(of(&var.name), Some(Sharing::PerThread | Sharing::Private(_)));
            varies && matches!(var.kind, VarKind::Input(_)) && access.mentions(id)
        });
        Some(match of(&array.name) {
            _ if stands_still && picks_slot => Sharing::PerThread,
            Some(own @ Sharing::Reduction(_)) => own.clone(),
            Some(Sharing::PerThread) if stands_still => Sharing::PerThread,
            Some(own) if !is_behind_pointer => own.clone(),
            _ => Sharing::Shared,
        })
    }

    /// The warning with its witness, if the variable counts an inner loop.
    fn shared_counter(&self, plain: &Warning, at: Position) -> Option<Warning> {
        let (subject, name) = (self.subject, &plain.variable);
        let loops =
            subject.nest.loops().filter(|it| it.at <= at && subject.nest.vars[it.counter].name == *name);
        let statement = subject.study.statements_in(loops.max_by_key(|it| it.at)?.counter).next()?;
        let mut witness = subject.study.repetition(statement, subject.it.counter)?;
        let level = witness.source.iter().position(|it| it.0 == subject.it.counter)?;
        [&mut witness.source, &mut witness.sink].into_iter().for_each(|values| values.truncate(level + 1));
        let [first, second] = [&witness.source, &witness.sink].map(|values| subject.values(values));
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
fn root(name: &str) -> &str {
    name.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap_or(name)
}
