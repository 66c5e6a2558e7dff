//! Lays out the statement graph: statements in a row, dependences forward as arcs above it and backward below.

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{Dependence, LoopReport};

/// More would not fit in a row.
const MOST_STATEMENTS: usize = 8;
const SPACING: i64 = 150;
const LINE_HEIGHT: i64 = 18;
/// In characters: of a label, and of a statement for each place in the row.
const LABEL_LENGTH: usize = 27;
const TEXT_LENGTH: usize = 19;

/// All dependences from one statement to another.
#[derive(Serialize)]
struct Edge {
    /// A cubic curve.
    points: [[i64; 2]; 4],
    /// Of its head, in degrees.
    angle: f64,
    label: String,
    label_at: [i64; 2],
    summary: String,
    is_carried: bool,
    is_flow: bool,
}

/// Of loops that share their statements' names. None if they have no dependence.
pub fn lay_out(loops: &[LoopReport]) -> Option<Value> {
    let dependences = loops.iter().flat_map(|report| &report.dependences);
    let dependences = dependences.into_group_map_by(|dependence| &dependence.statements);
    let statements =
        loops.iter().flat_map(|report| &report.statements).unique_by(|statement| &statement.name);
    let mut linked =
        statements.filter(|statement| dependences.keys().any(|ends| ends.contains(&statement.name)));
    let shown = linked.by_ref().take(MOST_STATEMENTS).collect_vec();
    let width = SPACING * shown.len().max(3) as i64;
    let x = |nth: usize| (width + SPACING * (2 * nth as i64 + 1 - shown.len() as i64)) / 2;
    let edges = dependences.iter().sorted_by_key(|group| group.0).filter_map(|(ends, all)| {
        let [from, to] =
            ends.each_ref().map(|name| shown.iter().position(|statement| statement.name == *name));
        Some(Edge::new(x(from?), x(to?), all))
    });
    let edges = edges.collect_vec();
    let (highest, lowest) = edges.iter().map(|edge| edge.label_at[1]).minmax().into_option()?;
    // The row lies at height 0, and the text of the statements below the graph.
    let (top, below) = (highest.min(-16) - LINE_HEIGHT, lowest.max(16) + LINE_HEIGHT);
    let nodes = shown.iter().enumerate().map(|(nth, statement)| {
        let text = clipped(&statement.text, TEXT_LENGTH * (width / SPACING) as usize);
        json!({"name": statement.name, "x": x(nth), "text": text, "text_y": below + LINE_HEIGHT * (nth as i64 + 1)})
    });
    let (size, nodes) = ([width, below + LINE_HEIGHT * (shown.len() as i64 + 1) - top], nodes.collect_vec());
    // What is left of `linked` has dependences, but no room.
    Some(json!({"top": top, "size": size, "nodes": nodes, "edges": edges, "omitted": linked.count()}))
}

impl Edge {
    fn new(from: i64, to: i64, all: &[&Dependence]) -> Self {
        let (span, way) = ((to - from).abs() / SPACING, (to - from).signum());
        let (points, label_y) = match way {
            0 => ([[from - 8, -14], [from - 30, -60], [from + 30, -60], [from + 8, -14]], -54),
            // A longer arc clears the loops and the labels under it.
            _ => {
                let height = if span == 1 { 28 } else { 44 + 30 * span };
                let ([start, end], [near, far]) =
                    ([from + 13 * way, to - 13 * way], [-9 * way, -height * way]);
                let crest = (near + 3 * far) / 4;
                let points = [[start, near], [start + 25 * way, far], [end - 25 * way, far], [end, near]];
                (points, crest + 4 - 9 * way)
            }
        };
        let [.., [x0, y0], [x1, y1]] = points;
        let kinds = all.iter().map(|link| link.kind).unique().join(", ");
        let variables = all.iter().map(|link| &link.variable).unique().join(", ");
        let lines = all.iter().map(|link| format!("{} on {} {}", link.kind, link.variable, link.distances()));
        Self {
            points,
            angle: ((y1 - y0) as f64).atan2((x1 - x0) as f64).to_degrees().round(),
            label: clipped(&format!("{variables}: {kinds}"), LABEL_LENGTH),
            label_at: [(from + to) / 2, label_y],
            summary: lines.unique().join("\n"),
            is_carried: all.iter().any(|link| link.carried),
            is_flow: all.iter().any(|link| link.kind == "flow"),
        }
    }
}

fn clipped(text: &str, length: usize) -> String {
    if text.chars().count() <= length {
        text.into()
    } else {
        text.chars().take(length - 1).chain(['…']).collect()
    }
}
