//! A coarse plan in the user's terms: what OpenMP's clauses would say, and what is tested at run time.

use coarse::{Declined, Lanes, Plan, Sharing};
use frontend::Site;
use ir::Reason;
use itertools::Itertools;
use report::{LoopReport, list};

use super::Places;
use super::verdict::with_line;

const CLAUSES: [(Sharing, &str); 7] = [
    (Sharing::Divided, "the iterations divide {} among themselves"),
    (Sharing::Scratch, "each thread has its own {}"),
    (Sharing::LastPrivate, "the last iteration leaves its {}"),
    (Sharing::RunAhead, "{} can be computed ahead of the rest"),
    (Sharing::Partial, "the threads' partial results for {} are combined in order"),
    (Sharing::Summed, "each thread counts in its own {}, and the counts are added up"),
    (Sharing::Ordered, "the updates of {} are logged, and carried out in their order"),
];

pub fn describe(report: &mut LoopReport, outcome: Result<&Plan, &Declined>, site: &Site, places: &Places) {
    match outcome {
        Ok(plan) => {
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

fn clauses(plan: &Plan) -> Vec<String> {
    let clause = |(sharing, text): (Sharing, &str)| {
        let arrays =
            plan.sharings.iter().filter(|(_, own)| **own == sharing).map(|(id, _)| &plan.nest.arrays[*id]);
        let names = arrays
            .filter(|array| !array.synthetic)
            .map(|array| format!("`{}`", array.name))
            .unique()
            .collect_vec();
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
