//! A loop in vectors: strip mining with the odd strip first.

use itertools::Itertools;
use machine::vmips::Lanes;
use opt::lower::{Code, Loop};
use sim::vmips::instruction::{Comparison, Instruction, IntegerOp, Operand, R, Width};

use super::code::{GROUP, ZERO};
use super::lanes::Strip;
use super::loops::{Run, own_accesses};
use super::parts::in_parts;
use super::{Emitter, MVL, Style};

impl<'a> Emitter<'a> {
    /// An error says why the loop must be scalar after all, and leaves no code.
    pub fn in_lanes(&mut self, it: &Loop, run: Run) -> Result<(), String> {
        let lanes = self.lanes(it)?;
        let integer_sums = lanes.integer_sums(&Code::assignments(&it.body).collect_vec());
        if integer_sums > 0 {
            self.with_integer_sums(it, run, lanes, integer_sums)?;
        } else if self.job.style == Style::Simd {
            let (start, definitions, frame) =
                (self.code.lines.len(), self.data.definitions.len(), self.frame.clone());
            self.in_fours(it, run, lanes).inspect_err(|_| {
                self.code.lines.truncate(start);
                self.data.definitions.truncate(definitions);
                self.frame = frame;
            })?;
        } else {
            self.in_strips(it, run, lanes);
        }
        self.reorders |=
            it.reductions.iter().any(|own| self.frame.nest.arrays[own.cells[0].array].element.is_float());
        Ok(())
    }

    /// The steps may be the user's, which know nothing of the machine.
    fn lanes(&self, it: &Loop) -> Result<Lanes<'a>, String> {
        let unordered = it.reductions.iter().filter(|it| it.tie.is_none() && it.cells.len() == 1);
        let lanes = Lanes {
            nest: self.frame.nest,
            moving: vec![it.counter],
            rising: (it.range.step == 1).then_some(it.counter),
            own: Code::locals(&it.body).collect(),
            totals: unordered.map(|it| it.cells[0].clone()).collect(),
        };
        let body = Code::assignments(&it.body).collect_vec();
        body.iter().try_for_each(|assign| lanes.statement(assign, &body))?;
        for access in body.iter().flat_map(|it| it.accesses()) {
            let array = &lanes.nest.arrays[access.array];
            let is_wide = access
                .lookup()
                .is_some_and(|it| lanes.moves(it) && lanes.nest.arrays[it.array].element.bytes == 8);
            if lanes.own.contains(&access.array) && !access.subscripts.is_empty() {
                return Err(format!("each lane would need its own array `{}`", array.name));
            } else if is_wide && !self.frame.arrays[&access.array].is_at_start {
                return Err(format!(
                    "no vector holds a negative index of 64 bits, which `{}` may have",
                    array.name
                ));
            }
        }
        Code::walk(&it.body).try_for_each(|code| match code {
            Code::If(..) | Code::When(..) => code.test().iter().try_for_each(|test| lanes.test(test)),
            Code::Loop(inner)
                if !inner.range.mentions(it.counter)
                    && !inner.window.iter().flat_map(|it| it.iter()).any(|it| lanes.varies(it)) =>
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
        let (head, again, now) = (self.code.lines.len(), self.code.label(), Operand::Register(length));
        self.code.place(again);
        self.code.push(Instruction::SetLength { from: now });
        body(self, now);
        self.set_integer(left, |this| this.code.subtract(Operand::Register(left), now));
        self.code.copy(length, ZERO).name = Some(MVL.into());
        self.code.branch(Comparison::Greater, Operand::Register(left), ZERO, again);
        self.code.hoist(head);
    }

    pub fn in_strips(&mut self, it: &Loop, run: Run, lanes: Lanes<'a>) {
        let (reductions, mvl) = (in_parts(it, &lanes), Operand::Register(self.code.named(MVL)));
        let used = (!reductions.is_empty()).then(|| {
            let used = self.counter(|_| run.trips);
            self.keep_extreme(used, mvl, false);
            self.code.push(Instruction::SetLength { from: Operand::Register(used) });
            Operand::Register(used)
        });
        let parts = self.start_parts(reductions);
        let outer = self.open_pointers(own_accesses(&it.body).into_iter(), it.counter, it.range.step);
        self.strips(run.trips, |this, length| {
            let body = this.code.lines.len();
            Strip::new(this, lanes, it, &parts).run(&it.body);
            this.code.order(body, this.job.settings);
            this.close_pointers(outer, length);
            this.count_on(it, run.counter, length);
        });
        if let Some(used) = used {
            self.code.push(Instruction::SetLength { from: used });
            parts.iter().for_each(|(reduction, part)| self.fold(reduction, *part, used));
        }
    }

    /// Makes the vector code of a strip of four, and then SIMD instructions of that.
    fn in_fours(&mut self, it: &Loop, run: Run, lanes: Lanes<'a>) -> Result<(), String> {
        let (four, rest, done) = (Operand::Immediate(GROUP as i64), self.code.label(), self.code.label());
        let whole = self.code.integer(IntegerOp::And, run.trips, Operand::Immediate(-(GROUP as i64)));
        self.code.branch(Comparison::Equal, whole, ZERO, rest);
        let parts = self.in_simd(|this| this.start_parts(in_parts(it, &lanes)))?;
        let turn = self.open(it, Run { trips: whole, ..run });
        self.in_simd(|this| Strip::new(this, lanes, it, &parts).run(&it.body))?;
        self.close(it, turn, GROUP as i64);
        self.in_simd(|this| parts.iter().for_each(|(reduction, part)| this.fold(reduction, *part, four)))?;
        self.count_on(it, run.counter, whole);

        self.code.place(rest);
        let trips = self.code.integer(IntegerOp::And, run.trips, Operand::Immediate(GROUP as i64 - 1));
        self.code.branch(Comparison::Equal, trips, ZERO, done);
        self.one_by_one(it, Run { trips, ..run });
        self.code.place(done);
        Ok(())
    }

    fn in_simd<T>(&mut self, emit: impl FnOnce(&mut Self) -> T) -> Result<T, String> {
        let (start, result) = (self.code.lines.len(), emit(self));
        self.code.narrow(start).map(|()| result)
    }

    fn count_on(&mut self, it: &Loop, counter: R, iterations: Operand) {
        let amount = self.code.multiply(iterations, Operand::Immediate(it.range.step));
        self.code.advance(counter, amount);
    }
}
