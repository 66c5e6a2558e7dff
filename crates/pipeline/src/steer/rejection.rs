//! Says why a list of steps is refused.

use frontend::Site;
use ir::{Access, Addressing, Expr, Nest, Position, Refusal, VarId};
use itertools::Itertools;
use opt::dependence::{Kind, Witness};
use opt::transform::{
    Breach, Collision, LoopId, LoopName, Noun, Schedule, Step, StepError, Violation, Which, leaves, nearest,
};
use report::Steering;

use super::remedy::{Remedy, remedy};
use super::{Directive, Draft, Excerpt, Fault, Origin, stages};

/// A message whose places have yet to be found in the user's files.
#[derive(Debug, Clone)]
pub struct Rejection {
    pub message: String,
    pub at: Box<Excerpt>,
    /// Places in the program, each with what to say of it.
    pub labels: Vec<(Position, String)>,
    pub notes: Vec<(&'static str, String)>,
    pub help: Vec<String>,
}

impl Rejection {
    pub fn new(message: impl Into<String>, at: Excerpt) -> Self {
        Self { message: message.into(), at: Box::new(at), labels: vec![], notes: vec![], help: vec![] }
    }

    /// An option is nowhere near its loop, so a message about one points at that too.
    pub fn within(mut self, nest: &Site) -> Self {
        if matches!(self.at.origin, Origin::Option(_)) && self.labels.is_empty() {
            self.labels.push((nest.at(), "for this nest".into()));
        }
        self
    }

    pub(super) fn guess(word: String) -> String {
        format!("did you mean `{word}`?")
    }

    pub(super) fn unknown(noun: Noun, name: &str, known: Vec<String>, step: &Excerpt) -> Self {
        Self {
            notes: Vec::from_iter(
                (!known.is_empty()).then(|| ("note", format!("its {noun}s are {}", known.join(", ")))),
            ),
            help: Vec::from_iter(nearest(name, known).map(Self::guess)),
            ..Self::new(format!("the nest has no {noun} `{name}`"), step.narrowed_to(name))
        }
    }

    pub(super) fn ambiguous(name: &LoopName, choices: Vec<String>, step: &Excerpt) -> Self {
        let message = format!("`{name}` is ambiguous: it names {} loops", choices.len());
        let help = vec![format!("say {}", choices.iter().map(|it| format!("`{it}`")).join(" or "))];
        Self { help, ..Self::new(message, step.narrowed_to(&name.to_string())) }
    }

    /// Of a nest that could not be analysed.
    pub fn unfit(refusal: &Refusal, directive: &Directive) -> Self {
        let message = format!("no step can be taken on this nest: {}", refusal.reason);
        Self { labels: vec![(refusal.at, String::new())], ..Self::new(message, directive.places[0].clone()) }
    }

    /// Of the step that was to follow `draft`.
    pub(super) fn misplaced(fault: &Fault, draft: &Draft, directive: &Directive) -> Self {
        let (step, at) = (&directive.steps[draft.steps.len()], &directive.places[draft.steps.len()]);
        let (schedule, nest) = (&draft.schedule, draft.nest());
        let names = |ids: Vec<LoopId>| ids.into_iter().map(|id| plainest_name(schedule, id)).collect();
        let mut rejection = match fault {
            Fault::Step(StepError::Unknown(noun, name)) => {
                let known = match noun {
                    Noun::Loop => names(schedule.loops()),
                    Noun::Statement => leaves(&schedule.body).iter().map(|leaf| leaf.name.clone()).collect(),
                    Noun::Variable if matches!(step, Step::Split(..) | Step::Affine { .. }) => {
                        nest.vars.values().map(|var| var.name.clone()).unique().collect()
                    }
                    Noun::Variable => nest
                        .arrays
                        .values()
                        .filter(|it| !it.made_up)
                        .map(|it| it.name.clone())
                        .unique()
                        .collect(),
                };
                Self::unknown(*noun, name, known, at)
            }
            Fault::Step(StepError::Ambiguous(name)) => {
                Self::ambiguous(name, names(schedule.matches(name)), at)
            }
            _ => Self::new(format!("`{step}` cannot be taken: {fault}"), at.clone()),
        };
        let rounds = "buffers change places here, so the outermost loop runs over rounds of them, with one copy \
                      of its body for each step; a list on an inner loop can use the plain names";
        rejection.notes.extend(nest.rotation.is_some().then(|| ("note", rounds.into())));
        rejection
    }

    /// Of a list whose schedule is not legal. `drafts` has the nest before each step and after the last.
    pub fn illegal(violation: &Violation, drafts: &[Draft], directive: &Directive) -> Self {
        let blamed = blame(violation, drafts);
        let (step, at) = (&directive.steps[blamed], directive.places[blamed].clone());
        let Violation::Dependence(breach) = violation else {
            return Self::new(format!("`{step}` cannot be carried out: {violation}"), at);
        };
        let Breach { source, sink, collision: Some(collision), carrier } = &**breach else {
            unreachable!("the exact check gives a witness")
        };
        let last = &drafts[drafts.len() - 1];
        let dependence = &last.analysis().dependences[collision.dependence];
        let (kind, variable) =
            (dependence.kind, &last.nest().arrays[dependence.sink.reference.access.array].name);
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
            (
                end.reference.access.at,
                format!("{when} {} here", if end.reference.writes { "written" } else { "read" }),
            )
        });
        let mut notes = vec![("witness", witness(last, collision, [source, sink])), ("note", consequence)];
        notes.push(("distances", Steering { steps: stages(drafts), result: vec![] }.table()));
        let help = Vec::from_iter(remedy(drafts, blamed, collision).map(advice));
        Self { labels: vec![early, late], notes, help, ..Self::new(message, at) }
    }
}

/// By its line where that tells it from the others.
fn plainest_name(schedule: &Schedule, id: LoopId) -> String {
    let short = schedule.name_of(id);
    let which = schedule.headers[id].line.filter(|_| short.which.is_some()).map(Which::AtLine);
    let by_line = LoopName { which, ..short.clone() };
    if schedule.matches(&by_line) == [id] { by_line } else { short }.to_string()
}

/// The step since which the violation has been there.
pub(super) fn blame(violation: &Violation, drafts: &[Draft]) -> usize {
    let last = &drafts[drafts.len() - 1];
    let has_it = |draft: &Draft| match violation {
        Violation::Dependence(breach) => {
            // Renaming numbers the dependences anew.
            let own = breach.collision.as_ref().filter(|_| std::ptr::eq(draft.nest(), last.nest()));
            matches!(
                own.map_or_else(|| draft.check(), |it| draft.check_one(it.dependence)),
                Err(Violation::Dependence(_))
            )
        }
        Violation::Solver(_) => draft.check().is_err() || draft.lower().is_err(),
        _ => draft.check().as_ref() == Err(violation),
    };
    drafts[..drafts.len() - 1].iter().rposition(|draft| !has_it(draft)).unwrap_or(0)
}

/// "iteration i = 1 reads A[1], which iteration i = 0 wrote".
fn witness(draft: &Draft, Collision { dependence, witness }: &Collision, [from, to]: [&str; 2]) -> String {
    let (nest, dependence) = (draft.nest(), &draft.analysis().dependences[*dependence]);
    let (does, did) = match dependence.kind {
        Kind::Flow => ("read", "wrote"),
        Kind::Anti => ("overwrite", "read"),
        Kind::Output => ("overwrite", "wrote"),
    };
    let list = |values: &[(VarId, i64)]| {
        values.iter().map(|(var, value)| format!("{} = {value}", nest.vars[*var].name)).join(", ")
    };
    let iteration = |statement: &str, values: &[_]| match values {
        [] => statement.into(),
        _ if from == to => format!("iteration {}", list(values)),
        _ => format!("{statement} in iteration {}", list(values)),
    };
    let (sink, source) = (iteration(to, &witness.sink), iteration(from, &witness.source));
    let element = element(nest, &dependence.sink.reference.access, witness);
    let sizes = if witness.parameters.is_empty() {
        String::new()
    } else {
        format!(" (with {})", list(&witness.parameters))
    };
    match dependence.is_proved() {
        true => format!("{sink} {does}s {element}, which {source} {did}{sizes}"),
        false => format!("data decides whether {sink} would {does} {element} after {source} {did} it{sizes}"),
    }
}

/// What an access reaches in the later iteration, in the user's own subscripts as far as the witness settles those.
fn element(nest: &Nest, access: &Access, witness: &Witness) -> String {
    let (array, mut element) = (&nest.arrays[access.array], access.clone());
    element.subscripts.drain(..array.private_counters().map_or(0, <[_]>::len));
    for subscript in &mut element.subscripts {
        subscript.rewrite(&mut |part| {
            *part = part.as_index().map_or(part.clone(), |index| Expr::index(witness.at_sink(index)))
        });
    }
    let flat = || {
        let Addressing::Recovered { offset } = &array.addressing else { return None };
        let (indices, lengths) =
            (element.indices()?, array.extents.iter().map(|it| witness.at_sink(it).as_constant()));
        let mut columns = indices[1..].iter().zip(lengths);
        let place =
            columns.try_fold(indices[0].clone(), |rows, (column, length)| Some(rows * length? + column))?;
        Some(vec![Expr::index(place + witness.at_sink(offset))])
    };
    nest.show_access(&Access { subscripts: flat().unwrap_or(element.subscripts.clone()), ..element })
}

fn advice(remedy: Remedy) -> String {
    match remedy {
        Remedy::Steps { list, added } => {
            let added = added.iter().filter(|step| list.contains(step)).join(" ");
            let with = if added.is_empty() { String::new() } else { format!("with `{added}` ") };
            format!("{with}this list is legal: {}", list.iter().join(" "))
        }
        Remedy::Promise(step) => {
            format!("if no two iterations ever meet, `{step}` says so, and the list is then legal")
        }
        Remedy::Reassociate => {
            "with --reassociate the list is legal, and the sum may round differently".into()
        }
    }
}
