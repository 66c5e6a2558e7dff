//! The statement dependence graph, for Graphviz.

use itertools::Itertools;

use super::{Dependence, LoopReport, Report};

impl Report {
    /// One cluster for each nest. A carried dependence is red, and the style of its line tells its kind.
    pub fn to_dot(&self) -> String {
        let analysed = self.loops.iter().filter(|it| !it.statements.is_empty());
        let nests = analysed.clone().map(|it| (&it.file, it.nest)).unique();
        let mut clusters = nests.zip(1..).map(|(nest, number)| {
            cluster(number, &analysed.clone().filter(|it| (&it.file, it.nest) == nest).collect_vec())
        });
        format!("digraph dependences {{\n  node [shape=box, fontname=monospace];\n{}}}\n", clusters.join(""))
    }
}

fn cluster(number: usize, loops: &[&LoopReport]) -> String {
    let node = |statement: &str| format!("nest{number}_{statement}");
    let title = quoted(&format!("{}:{}: {}", loops[0].file, loops[0].place.line, loops[0].title()));
    let statements = loops.iter().flat_map(|it| &it.statements).unique_by(|it| &it.name);
    let nodes = statements
        .map(|it| format!("{} [label={}];", node(&it.name), quoted(&format!("{}: {}", it.name, it.text))));
    let edge = |it: &Dependence| {
        let label = quoted(&format!("{} {} {}", it.kind, it.variable, it.distances()));
        let style = match it.kind {
            "flow" => "solid",
            "anti" => "dashed",
            _ => "dotted",
        };
        let ([from, to], colour) = (&it.statements, if it.carried { "red" } else { "black" });
        format!("{} -> {} [label={label}, style={style}, color={colour}];", node(from), node(to))
    };
    let edges = loops.iter().flat_map(|it| &it.dependences).map(edge).unique();
    let mut lines = [format!("label={title};")].into_iter().chain(nodes).chain(edges);
    format!("  subgraph cluster_{number} {{\n    {}\n  }}\n", lines.join("\n    "))
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"))
}
