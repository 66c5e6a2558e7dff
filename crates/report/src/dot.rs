//! The statement dependence graph, for Graphviz.

use itertools::Itertools;

use super::{Dependence, LoopReport, Report, Statement};

impl Report {
    /// One cluster for each nest. A carried dependence is red, and the style of its line tells its kind.
    pub fn to_dot(&self) -> String {
        let analysed = self.loops.iter().filter(|report| !report.statements.is_empty());
        let nests = analysed.clone().map(|report| (&report.file, report.nest)).unique();
        let loops_of =
            |nest| analysed.clone().filter(|report| (&report.file, report.nest) == nest).collect_vec();
        let mut clusters = nests.zip(1..).map(|(nest, number)| cluster(number, &loops_of(nest)));
        format!("digraph dependences {{\n  node [shape=box, fontname=monospace];\n{}}}\n", clusters.join(""))
    }
}

fn cluster(number: usize, loops: &[&LoopReport]) -> String {
    let node = |statement: &str| format!("nest{number}_{statement}");
    let title = quoted(&format!("{}:{}: {}", loops[0].file, loops[0].place.line, loops[0].title()));
    let statements =
        loops.iter().flat_map(|report| &report.statements).unique_by(|statement| &statement.name);
    let nodes = statements.map(|Statement { name, text, .. }| {
        format!("{} [label={}];", node(name), quoted(&format!("{name}: {text}")))
    });
    let edge = |dependence: &Dependence| {
        let label =
            quoted(&format!("{} {} {}", dependence.kind, dependence.variable, dependence.distances()));
        let style = match dependence.kind {
            "flow" => "solid",
            "anti" => "dashed",
            _ => "dotted",
        };
        let ([from, to], colour) = (&dependence.statements, if dependence.carried { "red" } else { "black" });
        format!("{} -> {} [label={label}, style={style}, color={colour}];", node(from), node(to))
    };
    let edges = loops.iter().flat_map(|report| &report.dependences).map(edge).unique();
    let mut lines = [format!("label={title};")].into_iter().chain(nodes).chain(edges);
    format!("  subgraph cluster_{number} {{\n    {}\n  }}\n", lines.join("\n    "))
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"))
}
