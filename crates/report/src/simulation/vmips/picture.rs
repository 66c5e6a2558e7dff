//! The convoys and their timeline, for the page.

use itertools::Itertools;
use serde_json::{Value, json};
use sim::vmips::Event;

use super::{Compiled, Simulation};

/// The most marks on the axis of cycles.
const TICKS: u64 = 8;

impl Simulation {
    pub(crate) fn picture(&self) -> Value {
        let (events, convoys) = (&self.run.timeline, &self.estimate.convoys);
        let (first, last) =
            events.iter().flat_map(|event| [event.start, event.end]).minmax().into_option().unwrap_or((0, 1));
        let place = |cycle: u64| (cycle - first) as f64 / (last - first).max(1) as f64;
        let bar = |event: &Event| {
            json!({
                "instruction": self.span(event.index).words(),
                "unit": event.unit.name(),
                "convoy": convoys.iter().position(|convoy| convoy.members.contains(&event.index)),
                "cycles": [event.start, event.end - 1],
                "places": ([event.start, event.first_result, event.end].map(place)),
            })
        };
        let step = (last - first).div_ceil(TICKS).next_power_of_two();
        let ticks =
            (first.next_multiple_of(step)..=last).step_by(step as usize).map(|cycle| (place(cycle), cycle));
        let members = convoys.iter().map(|convoy| self.mnemonics(&convoy.members).join(", "));
        json!({
            "checks": self.compiled.iter().map(Compiled::verdict).collect_vec(),
            "cycles": self.run.cycles,
            "chimes": self.estimate.chimes,
            "is_whole": self.run.vector_instructions() == events.len() as u64,
            "bars": events.iter().map(bar).collect_vec(),
            "ticks": ticks.collect_vec(),
            "convoys": members.collect_vec(),
            "endings": self.endings(),
        })
    }
}
