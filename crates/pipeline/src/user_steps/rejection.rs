//! Says why a list of steps is refused.

use frontend::Site;
use ir::{Access, Addressing, Expr, Nest, Notation, Position, Refusal, VarId};
use itertools::Itertools;
use opt::dependence::{Kind, Witness};
use opt::transform::{
    BrokenDependence, Counterexample, LoopId, LoopName, Noun, Schedule, Step, StepError, Violation, Which,
    leaves, nearest,
};
use report::Steering;

use super::remedy::remedy;
use super::{Excerpt, Snapshot, StepList, StepSource, step_distances};

/// A message whose places have yet to be found in the user's files.
#[derive(Debug, Clone)]
pub struct Rejection {
    pub message: String,
    pub at: Box<Excerpt>,
    /// Places in the program, each with what to say of it.
    pub labels: Vec<(Position, String)>,
    pub notes: Vec<(&'static str, String)>,
    pub help: Option<String>,
    /// The index of a step that names something which the nest lacks, but a following loop might have.
    pub(crate) needs_more_loops: Option<usize>,
}

impl Rejection {
    pub fn new(message: impl Into<String>, at: Excerpt) -> Self {
        let (message, at) = (message.into(), Box::new(at));
        Self { message, at, labels: vec![], notes: vec![], help: None, needs_more_loops: None }
    }

    /// A message about `--schedule` quotes the option, so this adds a label on its loop.
    pub fn within(mut self, nest: &Site) -> Self {
        if matches!(self.at.origin, StepSource::Option(_)) && self.labels.is_empty() {
            self.labels.push((nest.at(), "for this nest".into()));
        }
        self
    }

    pub(super) fn help(self, help: Option<String>) -> Self {
        Self { help, ..self }
    }

    pub(super) fn suggesting(self, spelling: Option<String>) -> Self {
        self.help(spelling.map(|word| format!("did you mean `{word}`?")))
    }

    pub(super) fn unknown(noun: Noun, name: &str, known: Vec<String>, step: &Excerpt) -> Self {
        let mut rejection = Self::new(format!("the nest has no {noun} `{name}`"), step.narrowed_to(name));
        let note = format!("its {noun}s are {}", known.join(", "));
        rejection.notes.extend((!known.is_empty()).then_some(("note", note)));
        rejection.suggesting(nearest(name, known))
    }

    pub(super) fn ambiguous(name: &LoopName, choices: Vec<String>, step: &Excerpt) -> Self {
        let message = format!("`{name}` is ambiguous: it names {} loops", choices.len());
        let help = format!("say {}", choices.iter().map(|choice| format!("`{choice}`")).join(" or "));
        Self::new(message, step.narrowed_to(&name.to_string())).help(Some(help))
    }

    /// For a nest that could not be analysed.
    pub fn unfit(refusal: &Refusal, list: &StepList) -> Self {
        let message = format!("no step can be taken on this nest: {}", refusal.reason);
        Self { labels: vec![(refusal.at, String::new())], ..Self::new(message, list.places[0].clone()) }
    }

    /// For a step that cannot be applied to `snapshot`.
    pub(super) fn misplaced(fault: &StepError, snapshot: &Snapshot, list: &StepList) -> Self {
        let (step, at) = (&list.steps[snapshot.steps.len()], &list.places[snapshot.steps.len()]);
        let (schedule, nest) = (&snapshot.schedule, snapshot.nest());
        let names = |ids: Vec<LoopId>| ids.into_iter().map(|id| plainest_name(schedule, id)).collect();
        let mut rejection = match fault {
            StepError::Unknown(noun, name) => {
                let declared = nest.arrays.values().filter(|array| !array.synthetic);
                let known = match noun {
                    Noun::Loop => names(schedule.loops()),
                    Noun::Statement => leaves(&schedule.body).iter().map(|leaf| leaf.name.clone()).collect(),
                    Noun::Variable if matches!(step, Step::Split(..) | Step::Affine { .. }) => {
                        nest.vars.values().map(|var| var.name.clone()).unique().collect()
                    }
                    Noun::Variable => declared.map(|array| array.name.clone()).unique().collect(),
                };
                Self::unknown(*noun, name, known, at)
            }
            StepError::Ambiguous(name) => Self::ambiguous(name, names(schedule.matches(name)), at),
            _ => Self::new(format!("`{step}` cannot be taken: {fault}"), at.clone()),
        };
        if let (StepError::Unknown(..), _) | (StepError::Misplaced(_), Step::Fuse(..)) = (fault, step) {
            rejection.needs_more_loops = Some(snapshot.steps.len());
        }
        let rounds = "buffers change places here, so the outermost loop runs over rounds of them, with one copy \
                      of its body for each step; a list on an inner loop can use the plain names";
        rejection.notes.extend(nest.rotation.is_some().then(|| ("note", rounds.into())));
        rejection
    }

    /// For a list whose schedule is not legal. `history` has the nest before each step and after the last.
    pub fn illegal(violation: &Violation, history: &[Snapshot], list: &StepList) -> Self {
        let blamed = blame(violation, history);
        let (step, at) = (&list.steps[blamed], list.places[blamed].clone());
        let Violation::Dependence(broken) = violation else {
            return Self::new(format!("`{step}` cannot be carried out: {violation}"), at);
        };
        let BrokenDependence { source, sink, counterexample: Some(counterexample), carrier } = &**broken
        else {
            unreachable!("the exact check gives a witness")
        };
        let last = &history[history.len() - 1];
        let dependence = &last.analysis().dependences[counterexample.dependence];
        let (kind, variable) = (dependence.kind, &last.nest().arrays[dependence.array()].name);
        let (would, article) = match dependence.is_proved() {
            true => ("would", if kind == Kind::Flow { "a" } else { "an" }),
            false => ("could", "a possible"),
        };
        let message = format!(
            "`{step}` {would} break {article} {} dependence on `{variable}`, from {source} to {sink}",
            kind.name()
        );
        let consequence = match carrier {
            Some((along, how)) => format!("`{along}` carries this dependence, so it cannot be {how}"),
            None => "after these steps, the later of the two would run first".into(),
        };
        let [early, late] = [(&dependence.source, "first"), (&dependence.sink, "then")].map(|(end, when)| {
            let verb = if end.reference.writes { "written" } else { "read" };
            (end.reference.access.at, format!("{when} {verb} here"))
        });
        let mut notes =
            vec![("witness", witness(last, counterexample, [source, sink])), ("note", consequence)];
        notes.push(("distances", Steering { steps: step_distances(history), result: vec![] }.table()));
        let help = remedy(history, blamed, counterexample);
        Self { labels: vec![early, late], notes, help, ..Self::new(message, at) }
    }
}

/// A loop's name, qualified by its line if that is needed and enough to tell it from others.
fn plainest_name(schedule: &Schedule, id: LoopId) -> String {
    let short = schedule.name_of(id);
    let which = schedule.headers[id].line.filter(|_| short.which.is_some()).map(Which::AtLine);
    let by_line = LoopName { which, ..short.clone() };
    if schedule.matches(&by_line) == [id] { by_line } else { short }.to_string()
}

/// The index of the step after which the violation appeared and stayed.
pub(super) fn blame(violation: &Violation, history: &[Snapshot]) -> usize {
    let last = &history[history.len() - 1];
    let has_it = |snapshot: &Snapshot| match violation {
        Violation::Dependence(broken) => {
            // Renaming numbers the dependences anew.
            let own = broken.counterexample.as_ref().filter(|_| std::ptr::eq(snapshot.nest(), last.nest()));
            let verdict = own.map_or_else(
                || snapshot.check(),
                |counterexample| snapshot.check_one(counterexample.dependence),
            );
            matches!(verdict, Err(Violation::Dependence(_)))
        }
        Violation::Solver(_) => snapshot.check().is_err() || snapshot.lower().is_err(),
        _ => snapshot.check().as_ref() == Err(violation),
    };
    history[..history.len() - 1].iter().rposition(|snapshot| !has_it(snapshot)).unwrap_or(0)
}

/// What the sink of a dependence would do to the element, and what its source did.
pub fn verbs(kind: Kind) -> (&'static str, &'static str) {
    match kind {
        Kind::Flow => ("read", "wrote"),
        Kind::Anti => ("overwrite", "read"),
        Kind::Output => ("overwrite", "wrote"),
    }
}

/// "i = 1, j = 0".
pub fn show_values(nest: &Nest, values: &[(VarId, i64)]) -> String {
    values.iter().map(|(var, value)| format!("{} = {value}", nest.vars[*var].name)).join(", ")
}

/// "iteration i = 1 reads A[1], which iteration i = 0 wrote".
fn witness(
    snapshot: &Snapshot,
    Counterexample { dependence, witness }: &Counterexample,
    [from, to]: [&str; 2],
) -> String {
    let (nest, dependence) = (snapshot.nest(), &snapshot.analysis().dependences[*dependence]);
    let ((does, did), list) = (verbs(dependence.kind), |values: &[_]| show_values(nest, values));
    let iteration = |statement: &str, values: &[_]| match values {
        [] => statement.into(),
        _ if from == to => format!("iteration {}", list(values)),
        _ => format!("{statement} in iteration {}", list(values)),
    };
    let (sink, source) = (iteration(to, &witness.sink), iteration(from, &witness.source));
    let element = element(nest, &dependence.sink.reference.access, witness);
    let sizes = match &witness.parameters[..] {
        [] => String::new(),
        values => format!(" (with {})", list(values)),
    };
    match dependence.is_proved() {
        true => format!("{sink} {does}s {element}, which {source} {did}{sizes}"),
        false => format!("data decides whether {sink} would {does} {element} after {source} {did} it{sizes}"),
    }
}

/// The element that an access reaches at the sink, with the witness's values in the user's own subscripts.
fn element(nest: &Nest, access: &Access, witness: &Witness) -> String {
    let (array, mut element) = (&nest.arrays[access.array], access.clone());
    if nest.notation == Notation::Fortran {
        let unknown = || format!("{}{}", if array.is_scalar() { "" } else { "an element of " }, array.name);
        return nest.quote_element(access, &|subscript| witness.at_sink(subscript)).unwrap_or_else(unknown);
    }
    element.subscripts.drain(..array.private_counters().map_or(0, <[_]>::len));
    for subscript in &mut element.subscripts {
        subscript.replace(&|part| Some(Expr::index(witness.at_sink(part.as_index()?))));
    }
    let flat = || {
        let Addressing::Recovered { offset, .. } = &array.addressing else { return None };
        let (indices, lengths) =
            (element.indices()?, array.extents.iter().map(|extent| witness.at_sink(extent).as_constant()));
        let mut columns = indices[1..].iter().zip(lengths);
        let place =
            columns.try_fold(indices[0].clone(), |rows, (column, length)| Some(rows * length? + column))?;
        Some(vec![Expr::index(place + witness.at_sink(offset))])
    };
    nest.show_access(&Access { subscripts: flat().unwrap_or(element.subscripts.clone()), ..element })
}
