//! A loop as a series of stages, from its widest blocks of iterations down to the few that remain.

use ir::{Access, Affine, Assign, Errno};
use itertools::Itertools;
use opt::lower::{Code, Loop};
use opt::polyhedra::Range;

use super::emitter::Emitter;
use super::frame::{Frame, Lanes, Rows};
use super::running::has_running_sum;
use crate::c::Stmt;

impl Emitter<'_> {
    /// A loop whose range is the same throughout `frame`.
    pub fn iterate(&mut self, it: &Loop, range: &Range, frame: &Frame) -> Vec<Stmt> {
        if let Some(doubled) = self.doubled(it, range, frame) {
            return doubled;
        }
        if frame.rows.is_none() && self.is_delegated(it) {
            return self.delegated(it, range, frame);
        }
        let Range { first, last, step } = range;
        let (counter, step, name) = (it.counter, *step, self.var_name(it.counter));
        let mut out = vec![Stmt::define("long", name, self.affine(first))];
        if let Some(skimmed) = self.skimmed(it, last, frame) {
            return [out, skimmed].concat();
        }
        if let Some((vectors, width)) = it.marks.vectors.zip(self.lanes_for(it)) {
            let lanes = Lanes { counter, step, width, vectors, filled: None };
            let (stages, is_complete) = self.scoped(|this| this.in_lanes(it, last, lanes, frame));
            out.extend(stages);
            if is_complete {
                return out;
            }
        } else if let Some(count) = it.marks.jam.filter(|&count| count > 1) {
            out.push(self.stage(
                it,
                last,
                &Frame { rows: Some(Rows { counter, step, count }), ..frame.clone() },
            ));
        } else if let Some(relayed) = self.relayed_loop(it, range, frame) {
            return relayed;
        } else {
            let ahead = self.prefetch_columns(it, frame);
            let is_plain = ahead.is_empty() && it.marks == Default::default() && it.downward.is_some();
            if let Some(turned) =
                is_plain.then(|| Loop { range: range.clone(), ..it.clone() }.turned()).flatten()
            {
                return vec![self.falling(&turned, frame)];
            }
            let body = [ahead, self.block(&it.body, frame)].concat();
            let body = self.in_turn(it, body);
            let mut plain = self.header(counter, Some(first), last, step, body);
            if let Stmt::For { pragma, .. } = &mut plain
                && !frame.is_remainder()
            {
                *pragma = it
                    .marks
                    .unroll
                    .or_else(|| self.rows_to_unroll(it))
                    .map(|count| format!("GCC unroll {count}"));
            }
            return vec![plain];
        }
        let body = self.block(&it.body, frame);
        out.push(self.header(counter, None, last, step, body));
        out
    }

    /// The stages in lanes, and whether they leave no iteration for a scalar loop.
    fn in_lanes(&mut self, it: &Loop, last: &Affine, lanes: Lanes, frame: &Frame) -> (Vec<Stmt>, bool) {
        let with = |lanes: Lanes| Frame { lanes: Some(lanes), ..frame.clone() };
        let single = Lanes { vectors: 1, ..lanes };
        if has_running_sum(it) {
            let stage =
                self.compacting_stage(it, last, frame).or_else(|| self.running_stage(it, last, lanes, frame));
            return (Vec::from_iter(stage), false);
        }
        if let Some((narrow, bytes)) = self.narrowed(it) {
            let widest = Lanes { width: self.settings.cpu.vector_bytes / bytes, ..lanes };
            return (
                vec![self.stage(&narrow, last, &with(widest)), self.stage(it, last, &with(single))],
                false,
            );
        }
        // Spare lanes would be counted twice in a reduction.
        if !it.reductions.is_empty() || it.body.iter().any(|code| code.control_depends_on(it.counter)) {
            let frames = [lanes].into_iter().chain((lanes.vectors > 1).then_some(single)).map(with);
            return (self.stages(it, last, &frames.collect_vec()), false);
        }
        let whole = self.scoped(|this| this.mirrored_stage(it, last, &with(lanes)));
        (
            vec![
                whole.unwrap_or_else(|| self.stage(it, last, &with(lanes))),
                self.partial_stage(it, last, single, frame),
            ],
            true,
        )
    }

    pub fn stages(&mut self, it: &Loop, last: &Affine, frames: &[Frame]) -> Vec<Stmt> {
        match it.reductions.is_empty() {
            true => frames.iter().map(|frame| self.stage(it, last, frame)).collect(),
            false => vec![self.reducing_stages(it, last, frames)],
        }
    }

    /// Single vectors, of which the last need not be full.
    fn partial_stage(&mut self, it: &Loop, last: &Affine, lanes: Lanes, frame: &Frame) -> Stmt {
        let (Lanes { counter, step, width, .. }, filled) = (lanes, self.nest.add_counter("filled"));
        let left = Affine::least([(last.clone() - counter).floor(step) + 1, (width as i64).into()]);
        let mut body = vec![Stmt::define("const long", self.var_name(filled), self.affine(&left))];
        body.extend(self.block(
            &it.body,
            &Frame { lanes: Some(Lanes { filled: Some(filled), ..lanes }), ..frame.clone() },
        ));
        self.header(counter, None, last, width as i64 * step, body)
    }

    /// Whole blocks of iterations, as long as they end by `last`.
    pub fn stage(&mut self, it: &Loop, last: &Affine, frame: &Frame) -> Stmt {
        let count = match frame.lanes.filter(|lanes| lanes.counter == it.counter) {
            Some(lanes) => lanes.width * lanes.vectors,
            None => frame.replication().rows,
        };
        let advance = count as i64 * it.range.step;
        let body = self.scoped(|this| this.block(&it.body, frame));
        self.header(it.counter, None, &(last.clone() - (advance - it.range.step)), advance, body)
    }

    /// Where a body runs down its arrays, gives the first lane the last iteration, so that no vector needs turning.
    fn mirrored_stage(&mut self, it: &Loop, last: &Affine, frame: &Frame) -> Option<Stmt> {
        let lanes = frame.lanes.filter(|lanes| lanes.vectors == 1)?;
        let slopes = Code::assignments(&it.body)
            .flat_map(Assign::accesses)
            .filter_map(|access| access.subscripts.last()?.slope(it.counter));

        // The elements of a scatter may repeat, and then the last iteration must store last.
        let scatters = Code::assignments(&it.body).any(|assign| assign.target.indices().is_none());
        if !Code::is_straight(&it.body) || scatters || slopes.map(i64::signum).sum::<i64>() >= 0 {
            return None;
        }
        let (ends, reach) = (self.nest.add_counter("ends"), (lanes.width as i64 - 1) * lanes.step);
        let sum = self.affine(&(Affine::from(it.counter) * 2 + reach));
        let mut mirrored = it.clone();
        mirrored.substitute(&|var| (var == it.counter).then(|| Affine::from(ends) - var));
        let mut body = vec![Stmt::define("const long", self.var_name(ends), sum)];
        body.extend(self.block(&mirrored.body, frame));
        Some(self.header(it.counter, None, &(last.clone() - reach), reach + lanes.step, body))
    }

    /// The lanes of a vector for this code, or None if it has to stay scalar.
    pub fn lanes_for(&self, it: &Loop) -> Option<usize> {
        let body = &it.body;
        let locals = Code::locals(body).collect_vec();
        // Each lane's copy of a private array lies beside the others, so all must be at the same place in it.
        let parts_ways = |access: &Access| {
            locals.contains(&access.array) && (access.mentions(it.counter) || access.indices().is_none())
        };
        if Code::assignments(body).flat_map(Assign::accesses).any(parts_ways) || overtakes_itself(body) {
            return None;
        }
        let ordered =
            self.errors.is_some() && Code::assignments(body).any(|assign| assign.errno() != Errno::Never);
        self.settings.cpu.lanes(Code::assignments(body).flat_map(Assign::types)).filter(|_| !ordered)
    }
}

/// Whether a statement that reads what it overwrites stands in several pieces, whose lanes would not keep step.
fn overtakes_itself(body: &[Code]) -> bool {
    let pieces = Code::walk(body).filter_map(|code| match code {
        Code::Assign(it, stamp)
            if it.loads().any(|load| load.array == it.target.array && *load != it.target) =>
        {
            stamp.last()
        }
        _ => None,
    });
    Code::loops(body).next().is_none() && pieces.duplicates().next().is_some()
}
