//! Strip mining, with the odd strip first.
//!
//! ```text
//! for i in 0..n:          for each strip of (n - 1) % MVL + 1, then of MVL:
//!   y[i] += x[i]     =>     VLR = its length; LV, LV, ADDVV, SV
//! ```

use ir::Reduction;
use itertools::Itertools;
use machine::vmips::Lanes;
use opt::lower::{Code, Loop};
use sim::vmips::instruction::{Comparison, Instruction, IntegerOp, Operand, R, Width};

use super::code::{GROUP, ZERO};
use super::lanes::Strip;
use super::loops::Run;
use super::parts::in_parts;
use super::{Emitter, MVL, Style};

impl<'a> Emitter<'a> {
    /// An error says why the loop must be scalar after all, and leaves no code.
    pub fn in_lanes(&mut self, for_loop: &Loop, run: Run) -> Result<(), String> {
        let lanes = self.lanes(for_loop)?;
        let integer_sums = lanes.integer_sums(&Code::assignments(&for_loop.body).collect_vec());
        if integer_sums > 0 {
            self.with_integer_sums(for_loop, run, lanes, integer_sums)?;
        } else if self.job.style == Style::Simd {
            let (start, definitions, frame) =
                (self.code.lines.len(), self.data.definitions.len(), self.frame.clone());
            self.in_fours(for_loop, run, lanes).inspect_err(|_| {
                self.code.lines.truncate(start);
                self.data.definitions.truncate(definitions);
                self.frame = frame;
            })?;
        } else {
            self.in_strips(for_loop, run, lanes);
        }
        let mut totals = for_loop.reductions.iter().map(|reduction| reduction.cells[0].array);
        self.reorders |= totals.any(|total| self.frame.nest.arrays[total].element.is_float());
        Ok(())
    }

    /// The steps may be the user's, which know nothing of the machine.
    fn lanes(&self, for_loop: &Loop) -> Result<Lanes<'a>, String> {
        let is_unordered = |reduction: &&Reduction| reduction.tie.is_none() && reduction.cells.len() == 1;
        let unordered = for_loop.reductions.iter().filter(is_unordered);
        let lanes = Lanes {
            nest: self.frame.nest,
            moving: vec![for_loop.counter],
            rising: (for_loop.range.step == 1).then_some(for_loop.counter),
            own: Code::locals(&for_loop.body).collect(),
            totals: unordered.map(|reduction| reduction.cells[0].clone()).collect(),
        };
        let body = Code::assignments(&for_loop.body).collect_vec();
        body.iter().try_for_each(|assign| lanes.statement(assign, &body))?;
        for access in body.iter().flat_map(|assign| assign.accesses()) {
            let array = &lanes.nest.arrays[access.array];
            let is_wide = access
                .lookup()
                .is_some_and(|index| lanes.moves(index) && lanes.nest.arrays[index.array].element.bytes == 8);
            if lanes.own.contains(&access.array) && !access.subscripts.is_empty() {
                return Err(format!("each lane would need its own array `{}`", array.name));
            } else if is_wide && !self.frame.arrays[&access.array].is_at_start {
                return Err(format!(
                    "no vector holds a negative index of 64 bits, which `{}` may have",
                    array.name
                ));
            }
        }
        Code::walk(&for_loop.body).try_for_each(|code| match code {
            Code::If(..) | Code::When(..) => code.test().iter().try_for_each(|test| lanes.test(test)),
            Code::Loop(inner)
                if !inner.range.mentions(for_loop.counter)
                    && !inner
                        .data_bounds
                        .iter()
                        .flat_map(|ends| ends.iter())
                        .any(|end| lanes.varies(end)) =>
            {
                Ok(())
            }
            Code::Loop(_) | Code::Let(..) => Err("its lanes would part ways in the loops inside it".into()),
            Code::Scope { .. } | Code::Assign(..) => Ok(()),
        })?;
        Ok(lanes)
    }

    /// A loop over the strips of so many elements, the odd one first. `body` is given the length of the present one.
    pub fn strips(&mut self, trips: Operand, body: impl FnOnce(&mut Self, Operand)) {
        let left = self.counter(|_| trips);
        self.code.note("the iterations that are left");
        let length = self.counter(|this| {
            let others = this.code.subtract(trips, Operand::Immediate(1));
            let (left, to) = (this.code.in_register(others), R(this.code.temporary()));
            let (op, width, right) = (IntegerOp::Remainder, Width::Doubleword, Operand::Immediate(1));
            this.code.push(Instruction::Integer { op, width, to, left, right }).name = Some(MVL.into());
            this.code.add(Operand::Register(to), Operand::Immediate(1))
        });
        self.code.note("the odd strip goes first");
        let (again, now) = (self.code.here(), Operand::Register(length));
        self.code.push(Instruction::SetLength { from: now });
        body(self, now);
        self.set_integer(left, |this| this.code.subtract(Operand::Register(left), now));
        self.code.copy(length, ZERO).name = Some(MVL.into());
        self.code.branch(Comparison::Greater, Operand::Register(left), ZERO, again);
        self.code.hoist(again);
    }

    pub fn in_strips(&mut self, for_loop: &Loop, run: Run, lanes: Lanes<'a>) {
        let (reductions, mvl) = (in_parts(for_loop, &lanes), Operand::Register(self.code.named(MVL)));
        let used = (!reductions.is_empty()).then(|| {
            let used = self.counter(|_| run.trips);
            self.keep_extreme(used, mvl, false);
            self.code.push(Instruction::SetLength { from: Operand::Register(used) });
            Operand::Register(used)
        });
        let parts = self.start_parts(reductions);
        let outer = self.open_pointers(for_loop);
        self.strips(run.trips, |this, length| {
            let body = this.code.lines.len();
            Strip::new(this, lanes, for_loop, &parts).run(&for_loop.body);
            this.code.order(body, this.job.settings);
            this.close_pointers(outer, length);
            this.count_on(for_loop, run.counter, length);
        });
        if let Some(used) = used {
            self.code.push(Instruction::SetLength { from: used });
            parts.iter().for_each(|(reduction, part)| self.fold(reduction, *part, used));
        }
    }

    /// Makes the vector code of a strip of four, and then SIMD instructions of that.
    fn in_fours(&mut self, for_loop: &Loop, run: Run, lanes: Lanes<'a>) -> Result<(), String> {
        let (four, rest, done) = (Operand::Immediate(GROUP as i64), self.code.label(), self.code.label());
        let whole = self.code.integer(IntegerOp::And, run.trips, Operand::Immediate(-(GROUP as i64)));
        self.code.branch(Comparison::Equal, whole, ZERO, rest);
        let parts = self.in_simd(|this| this.start_parts(in_parts(for_loop, &lanes)))?;
        let close = self.open(for_loop, Run { trips: whole, ..run }, GROUP as i64);
        self.in_simd(|this| Strip::new(this, lanes, for_loop, &parts).run(&for_loop.body))?;
        close(self);
        self.in_simd(|this| parts.iter().for_each(|(reduction, part)| this.fold(reduction, *part, four)))?;
        self.count_on(for_loop, run.counter, whole);

        self.code.place(rest);
        let trips = self.code.integer(IntegerOp::And, run.trips, Operand::Immediate(GROUP as i64 - 1));
        self.code.branch(Comparison::Equal, trips, ZERO, done);
        self.one_by_one(for_loop, Run { trips, ..run });
        self.code.place(done);
        Ok(())
    }

    fn in_simd<T>(&mut self, emit: impl FnOnce(&mut Self) -> T) -> Result<T, String> {
        let (start, result) = (self.code.lines.len(), emit(self));
        self.code.narrow(start).map(|()| result)
    }

    fn count_on(&mut self, for_loop: &Loop, counter: R, iterations: Operand) {
        let amount = self.code.multiply(iterations, Operand::Immediate(for_loop.range.step));
        self.code.advance(counter, amount);
    }
}
