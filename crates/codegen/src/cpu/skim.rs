//! Passes in lanes over the iterations that would do nothing, and runs the others as they are.

use ir::{self, Affine, BinaryOp, Condition, Reference, VarId, triggers};
use itertools::Itertools;
use opt::lower::{Code, Loop};

use super::emitter::Emitter;
use super::frame::{Frame, Lanes};
use crate::c::{Expr, Stmt};

/// The vectors that share one branch.
const SEARCHED_VECTORS: usize = 4;
/// Where blocks act again and again, each is followed by a longer run without a look ahead, up to this.
const LONGEST_RUN: i64 = 4096;
/// A shorter run would not repay the folding of partial results.
const LEAST_RUN_IN_LANES: i64 = 256;

impl Emitter<'_> {
    /// The iterations from the counter's value to `last`, if the loop is marked for it or only looks for records.
    pub fn skimmed(&mut self, it: &Loop, last: &Affine, frame: &Frame) -> Option<Vec<Stmt>> {
        let seeks_records = it.marks.vectors.is_some()
            && !it.reductions.is_empty()
            && it.reductions.iter().all(|it| it.tie.is_some());
        let is_alone = frame.lanes.is_none() && frame.rows.is_none() && !frame.is_remainder();
        if !(it.marks.skimmed || seeks_records)
            || !is_alone
            || it.marks.pipelined
            || !Code::is_straight(&it.body)
        {
            return None;
        }
        let is_local = |array| Code::locals(&it.body).contains(&array);
        let tests = triggers(&Code::assignments(&it.body).collect_vec(), it.counter, &is_local)?;
        let (tests, lanes) = self.tests_in_lanes(&tests, it.counter, it.range.step)?;

        let block = (lanes.width * SEARCHED_VECTORS) as i64;
        let [run, end] = ["run", "end"].map(|name| self.nest.add_counter(name));
        let start = Stmt::define("long", self.var_name(run), Expr::number(block));
        let [shorter, longer] = [
            Affine::greatest([Affine::from(run) - block / 2, block.into()]),
            Affine::least([Affine::from(run) * 2, LONGEST_RUN.into()]),
        ]
        .map(|value| Stmt::Assign(self.affine(&run.into()), self.affine(&value)));
        let skip =
            self.skip_blocks(&tests, Lanes { vectors: SEARCHED_VECTORS, ..lanes }, last, vec![shorter]);
        let run_end = Affine::least([(Affine::from(run) - 1) * lanes.step + it.counter, last.clone()]);
        let mut body =
            vec![skip, Stmt::define("const long", self.var_name(end), self.affine(&run_end)), longer];

        if let Some((vectors, width)) = it.marks.vectors.zip(self.lanes_for(it)).filter(|_| seeks_records) {
            let is_long = Condition::at_most(Affine::from(it.counter) + (LEAST_RUN_IN_LANES - 1), end);
            let frame = |vectors| Frame { lanes: Some(Lanes { width, vectors, ..lanes }), ..frame.clone() };
            let frames = [vectors, 1].into_iter().dedup().map(frame).collect_vec();
            let stages = self.scoped(|this| this.reducing_stages(it, &end.into(), &frames));
            body.extend(self.guarded(&is_long, vec![stages]));
        }
        let each = self.block(&it.body, frame);
        body.push(self.header(it.counter, None, &end.into(), lanes.step, each));
        Some(vec![start, Stmt::While(self.condition(&Condition::at_most(it.counter, last)), body)])
    }

    /// The tests in the narrowest lanes that can hold them, and one vector of those.
    pub fn tests_in_lanes(
        &mut self,
        tests: &[ir::Expr],
        counter: VarId,
        step: i64,
    ) -> Option<(Vec<ir::Expr>, Lanes)> {
        let (tests, width) = match self.narrowed_tests(tests, counter) {
            Some((narrow, bytes)) => (narrow, self.settings.cpu.vector_bytes / bytes),
            None => (tests.to_vec(), self.settings.cpu.lanes(tests.iter().flat_map(ir::Expr::types))?),
        };
        Some((tests, Lanes { counter, step, width, vectors: 1, filled: None }))
    }

    /// Moves the counter on by whole blocks that end by `last`, while no test holds in them. `each` runs after each.
    fn skip_blocks(&mut self, tests: &[ir::Expr], lanes: Lanes, last: &Affine, each: Vec<Stmt>) -> Stmt {
        let frame = Frame { lanes: Some(lanes), ..Frame::default() };
        let mut certain = Vec::new();
        for (instance, test) in frame.instances()[0].iter().cartesian_product(tests) {
            let mut test = test.clone();
            test.substitute(&instance.shift());
            certain.extend(test.references().into_iter().filter(Reference::is_unconditional));
        }
        let body = self.scoped(|this| {
            let (mut out, masks) = this.masks(tests, &certain, &frame);
            let any = this.across(BinaryOp::BitOr, &masks, &frame, &mut out);
            [out, vec![Stmt::when(any, vec![Stmt::Break])], each].concat()
        });
        let advance = (lanes.width * lanes.vectors) as i64 * lanes.step;
        self.header(lanes.counter, None, &(last.clone() - (advance - lanes.step)), advance, body)
    }
}
