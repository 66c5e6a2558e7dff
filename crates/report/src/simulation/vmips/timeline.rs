//! What each unit does when, as bars.

use itertools::Itertools;

use super::Simulation;
use crate::layout::section;

/// The most characters that a bar takes.
const WIDTH: u64 = 52;

impl Simulation {
    pub(super) fn timeline(&self) -> String {
        let events = &self.run.timeline;
        let scale = events.iter().map(|event| event.end).max().unwrap_or(1).div_ceil(WIDTH);
        let (mut rows, mut last_unit) = (vec![], None);
        for event in events.iter().sorted_by_key(|event| (event.unit, event.copy)) {
            let unit = match (event.unit, event.copy) {
                own if last_unit.replace(own) == Some(own) => String::new(),
                (unit, 0) => unit.to_string(),
                (unit, copy) => format!("{unit} {}", copy + 1),
            };
            let bar = (0..event.end.div_ceil(scale)).map(|column| match column {
                _ if column < event.start / scale => ' ',
                _ if column < event.first_result / scale => '.',
                _ => '#',
            });
            let cycles = format!("{}-{}", event.start, event.end - 1);
            rows.push([unit, self.span(event.index).words(), cycles, format!("|{}", String::from_iter(bar))]);
        }
        let extent = match self.run.vector_instructions() > events.len() as u64 {
            true => format!(" of the first {} vector instructions", events.len()),
            false => String::new(),
        };
        section(&format!("Timeline{extent} (. start-up, # results; cycles a column: {scale})"), &rows)
    }
}
