//! A front end that knows nothing of C: its language is the IR's own text, and a position is the number of a line.

use std::ops::Range;

use frontend::{Frontend, Line, Locator, Site, SourceStatement};
use ir::{Nest, Node, Position, Reason, Refusal, Sketch, walk};
use machine::{Cpu, Target};
use opt::polyhedra::Budget;
use planner::Goal;

use super::parser::parse;
use crate::Settings;
use crate::tune::Stored;

struct Text {
    nest: Nest,
    line: Line,
}

impl Frontend for Text {
    fn sites(&self) -> Vec<Site> {
        let start = self.nest.at().0 as usize;
        vec![Site {
            function: "main".into(),
            counter: None,
            span: start..self.line.span.end,
            opening: start,
            follows_sibling: false,
            in_openmp: false,
            inner: vec![],
            starts_at_test: false,
            handle: 0,
        }]
    }

    fn translate(&self, _: &[Site]) -> Result<Nest, Refusal> {
        Ok(self.nest.clone())
    }

    fn sketch(&self, _: &[Site]) -> Result<Sketch, Refusal> {
        Ok(Sketch { nest: self.nest.clone(), ..Sketch::default() })
    }

    fn statements(&self, _: &[Site]) -> Vec<SourceStatement> {
        let lines = walk(&self.nest.body).filter_map(Node::as_assign).map(|assign| assign.at.0 as usize);
        lines.map(|line| SourceStatement { span: line..line + 1, within: self.nest.at() }).collect()
    }

    fn header(&self, site: &Site) -> Range<usize> {
        site.span.start..site.span.start
    }

    fn text(&self) -> &[u8] {
        &[b' '; 100]
    }

    fn line(&self, _: Position) -> &Line {
        &self.line
    }

    fn files(&self) -> Vec<&str> {
        vec![&self.line.file]
    }

    fn reference(&self, at: Position) -> Range<usize> {
        at.0 as usize..at.0 as usize + 1
    }

    fn locator<'a>(&'a self, _: &'a str, _: &'a [u8]) -> Box<dyn Locator + 'a> {
        unreachable!("only reports ask for places")
    }

    fn reads_exception_flags(&self) -> bool {
        false
    }
}

/// The steps for a nest, or why it is refused.
fn steps(text: &str) -> Result<String, Reason> {
    let line =
        Line { span: 0..100, file: "a.ir".into(), number: 1, in_system_header: false, is_in_main_file: true };
    let frontend = Text { nest: parse(text).unwrap(), line };
    let cpu = Cpu::from_macros(&|name| ["__LP64__", "__linux__", "__AVX2__"].contains(&name)).unwrap();
    let settings = Settings {
        goal: Goal { target: Target::Cpu, cpu, threads: true, is_eager: false },
        other_cpus: vec![],
        obstacle: None,
        semantics: Default::default(),
        host: ir::HostCompiler::default(),
        allowance: crate::Allowance::for_tokens(0),
        device: Err("there is none"),
        function: None,
        dump: None,
        explains: false,
        emits: true,
        step_lists: Default::default(),
        budget: Budget::WHOLE,
    };
    let sites = frontend.sites();
    let region = crate::run(&frontend, &sites, &settings, &mut Stored::default()).remove(0);
    let optimized = region.outcome.map_err(|refusal| refusal.reason)?.optimized.ok().unwrap();
    Ok(opt::transform::show_steps(&optimized.steps))
}

/// As a compiler's own middle end leaves a loop: with its test at the bottom, and a jump over part of its body.
const BOTTOM_TESTED: &str = "
input long n
counter long trip
private long i
pointer double a
pointer double b
i = 0::long
block 1
  for trip = 0::long by 1 while {true}
    block 2
      if b[i] < 0.0
        leave 2 by continue
      a[i] = a[i] + b[i]
    i = i + 1::long
    if i < n
    else
      leave 1 by test
";

#[test]
fn its_loops_are_counted_and_vectorized() {
    assert!(steps(BOTTOM_TESTED).unwrap().contains("vectorize(i"));
}

#[test]
fn its_calls_are_refused_by_name() {
    let with_call = BOTTOM_TESTED.replace("a[i] = a[i] + b[i]", "call report(&a[i], _)");
    assert_eq!(steps(&with_call), Err(Reason::Call("report".into())));
}
