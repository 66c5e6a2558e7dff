//! A coarse plan in the user's terms: what OpenMP's clauses would say, and what is tested at run time.

use coarse::{Declined, Lanes, Plan, Sharing};
use frontend::Site;
use ir::{ArrayId, Reason};
use itertools::Itertools;
use report::{LoopReport, Verdict, list};

use super::verdict::with_line;
use super::{Places, Subject};

const CLAUSES: [(Sharing, &str); 7] = [
    (Sharing::Divided, "the iterations divide {} among themselves"),
    (Sharing::Scratch, "each thread has its own {}"),
    (Sharing::LastPrivate, "the last iteration leaves its {}"),
    (Sharing::RunAhead, "{} can be computed ahead of the rest"),
    (Sharing::Partial, "the threads' partial results for {} are combined in order"),
    (Sharing::Summed, "each thread counts in its own {}, and the counts are added up"),
    (Sharing::Ordered, "the updates of {} are logged, and carried out in their order"),
];

/// `subject` is None if the loop could not be studied.
pub fn describe(
    report: &mut LoopReport,
    outcome: Result<&Plan, &Declined>,
    subject: Option<&Subject>,
    site: &Site,
    places: &Places,
) {
    match outcome {
        Ok(plan) => {
            let is_obstructed = subject.is_none_or(|subject| !subject.study.written.obstacles.is_empty());
            if report.verdict == Verdict::Unknown && is_obstructed {
                let refusal = std::mem::take(&mut report.reason);
                give_verdict(report, plan);
                if report.verdict == Verdict::Unknown && subject.is_none() {
                    report.reason = format!("{refusal}, so {}", report.reason);
                }
            }
            report.on_threads = clauses(plan);
            report.on_threads.extend(plan.lanes.iter().rev().map(|lanes| in_lanes(lanes, plan, places)));
            report.guard.extend(guard(plan));
            report.unchanged = None;
        }
        // Most loops are these, and their verdicts say enough.
        Err(Declined::Light) => {}
        Err(Declined::Refused(refusal)) if refusal.reason == Reason::NotCounted => {}
        Err(Declined::Refused(refusal)) => {
            let why = with_line(refusal, site, places);
            report.not_on_threads =
                (why != report.reason && report.unchanged.as_ref() != Some(&why)).then_some(why);
        }
        Err(other) => report.not_on_threads = Some(other.to_string()),
    }
}

/// A plan has looked into the calls and jumps that stopped the study, so how it shares the variables gives the verdict.
fn give_verdict(report: &mut LoopReport, plan: &Plan) {
    let accumulated =
        names(plan, |id, sharing| sharing == Sharing::Partial || plan.accumulators.contains(&id));
    let carried = names(plan, |id, sharing| {
        let array = &plan.nest.arrays[id];
        let is_recurrence = array.is_scalar() && array.origin().is_some() && !plan.accumulators.contains(&id);
        sharing == Sharing::RunAhead || sharing == Sharing::Ordered && is_recurrence
    });
    let scatters = |(id, sharing): (&ArrayId, &Sharing)| {
        matches!(sharing, Sharing::Ordered | Sharing::Summed) && !plan.nest.arrays[*id].is_scalar()
    };
    (report.verdict, report.reason) = if !carried.is_empty() {
        (
            Verdict::Sequential,
            format!("each iteration needs the {} that the one before leaves", list(&carried, "and")),
        )
    } else if !plan.is_in_blocks || plan.sharings.iter().any(scatters) {
        (Verdict::Unknown, "whether two iterations reach the same element is known only at run time".into())
    } else if !accumulated.is_empty() {
        (Verdict::Reduction, format!("its iterations only accumulate into {}", list(&accumulated, "and")))
    } else {
        (Verdict::Parallel, "no iteration touches what another writes, if the test at run time passes".into())
    };
    report.private = names(plan, |_, sharing| matches!(sharing, Sharing::Scratch | Sharing::LastPrivate));
    (report.assumes, report.evidence, report.advice) = (guard(plan).collect(), vec![], vec![]);
}

fn names(plan: &Plan, is_wanted: impl Fn(ArrayId, Sharing) -> bool) -> Vec<String> {
    let wanted = plan.sharings.iter().filter(|(id, sharing)| is_wanted(**id, **sharing));
    let declared = wanted.map(|(id, _)| &plan.nest.arrays[*id]).filter(|array| !array.synthetic);
    declared.map(|array| array.name.clone()).unique().collect()
}

fn clauses(plan: &Plan) -> Vec<String> {
    let clause = |(sharing, text): (Sharing, &str)| {
        let names = names(plan, |_, own| own == sharing).iter().map(|name| format!("`{name}`")).collect_vec();
        (!names.is_empty()).then(|| text.replace("{}", &list(&names, "and")))
    };
    CLAUSES.into_iter().filter_map(clause).collect()
}

fn in_lanes(lanes: &Lanes, plan: &Plan, places: &Places) -> String {
    let mut loops = ir::walk(std::slice::from_ref(&plan.chunk)).filter_map(ir::Node::as_loop);
    let header = loops.find(|header| header.counter == lanes.of).expect("it is one of the plan's loops");
    format!(
        "the loop at line {} runs in {} lanes",
        places.reference(header.at).start().line,
        lanes.width * lanes.vectors
    )
}

fn guard(plan: &Plan) -> impl Iterator<Item = String> {
    let tests = [
        (!plan.slots.is_empty(), "no iteration writes what another uses"),
        (!plan.dry_run.is_empty(), "each element of a scratch array is written before it is read"),
        (!plan.exits.is_empty(), "no iteration comes to a call that threads cannot make"),
    ];
    tests.into_iter().filter(|(is_made, _)| *is_made).map(|(_, text)| text.into())
}
