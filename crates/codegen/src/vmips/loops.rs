//! The loop tree of a nest, one iteration at a time.

use ir::{Access, Condition, Expr};
use itertools::Itertools;
use opt::lower::{Code, Loop};
use sim::vmips::Register;
use sim::vmips::instruction::{Comparison, Operand, R};

use super::Emitter;
use super::code::{Label, ZERO};

/// A loop that is about to begin.
#[derive(Clone, Copy)]
pub struct Run {
    /// It holds the first value.
    pub counter: R,
    /// Positive.
    pub trips: Operand,
}

/// The accesses that the loop itself makes, and not one inside it.
pub fn own_accesses<'a>(block: &'a [Code]) -> Vec<&'a Access> {
    let of_code = |code: &'a Code| match code {
        Code::Assign(assign, _) => assign.accesses().collect(),
        Code::Loop(_) => vec![],
        other => own_accesses(other.body()),
    };
    block.iter().flat_map(of_code).collect()
}

impl Emitter<'_> {
    pub fn block(&mut self, block: &[Code]) {
        for code in block {
            match code {
                Code::Assign(assign, _) => self.assign(assign),
                Code::Scope { body, .. } => self.block(body),
                Code::If(_, body) | Code::When(_, body) => {
                    code.test().iter().for_each(|it| self.when(it, body))
                }
                Code::Let(values, body) => {
                    for (var, value) in values {
                        let home = self.value(value);
                        self.frame.vars.insert(*var, home);
                    }
                    self.block(body);
                }
                Code::Loop(it) => self.repeat(it.turned().as_ref().unwrap_or(it)),
            }
        }
    }

    fn when(&mut self, condition: &Expr, body: &[Code]) {
        let skip = self.code.label();
        self.branch(condition, false, skip);
        self.block(body);
        self.code.place(skip);
    }

    fn repeat(&mut self, it: &Loop) {
        let done = self.code.label();
        let run = self.begin(it, done);
        let kept = it.promoted.accesses.iter().filter(|it| !self.frame.homes.contains_key(it)).collect_vec();
        for &access in &kept {
            let element = self.frame.nest.load(access.clone());
            let home = self.variable(element.ty);
            self.set(home, &element);
            self.frame.homes.insert(access.clone(), home);
        }
        // The iterations that threads could share are as free as those of lanes.
        let is_free = it.marks.parallel && it.is_innermost();
        match (it.marks.vectors.is_some() || is_free).then(|| self.in_lanes(it, run)) {
            Some(Ok(())) => self.loops_in_lanes += 1,
            Some(Err(why)) => {
                self.declined.extend(Code::assignments(&it.body).next().map(|it| (it.at, why)));
                self.one_by_one(it, run);
            }
            None => self.one_by_one(it, run),
        }
        for access in kept {
            let home = self.frame.homes.remove(access).expect("it was given one");
            if it.stores_to(access) {
                self.store(access, home);
            }
        }
        self.code.place(done);
    }

    /// Goes to `done` if the loop would do nothing.
    pub fn begin(&mut self, it: &Loop, done: Label) -> Run {
        let is_entered = Condition::all(it.promoted.inner.iter().map(|range| range.is_entered()));
        self.branch(&Expr::test(is_entered), false, done);

        let (first, trips) = match it.window.as_deref() {
            Some([first, last]) => {
                let (first, last) = (self.integer(first), self.integer(last));
                let span = self.code.subtract(last, first);
                (first, self.code.add(span, Operand::Immediate(1)))
            }
            None => (self.affine(&it.range.first), self.affine(&it.range.trips())),
        };
        self.code.branch(Comparison::LessOrEqual, trips, ZERO, done);
        let counter = self.counter(|_| first);
        // Without threads, a stretch may as well be one iteration long.
        self.frame.vars.extend(
            [it.counter].into_iter().chain(it.stretch_end).map(|var| (var, Register::Integer(counter))),
        );
        Run { counter, trips }
    }

    pub fn one_by_one(&mut self, it: &Loop, run: Run) {
        let turn = self.open(it, run);
        self.block(&it.body);
        self.close(it, turn, 1);
    }

    /// Emits what comes before the body of a loop that takes a fixed number of iterations at a time.
    pub fn open(&mut self, it: &Loop, Run { counter, trips }: Run) -> Turn {
        // The counter's own instructions go if a pointer tells the end and nothing else reads it.
        let first = self.counter(|_| Operand::Register(counter));
        self.frame.vars.extend(
            [it.counter].into_iter().chain(it.stretch_end).map(|var| (var, Register::Integer(first))),
        );
        let outer = self.open_pointers(own_accesses(&it.body).into_iter(), it.counter, it.range.step);
        let pointers = self.frame.pointers[outer..].iter().map(|it| (it.register, it.stride));
        let mut steady =
            pointers.filter(|(_, stride)| matches!(stride, Operand::Immediate(bytes) if *bytes != 0));
        let (watched, stride) = steady.next().unwrap_or((first, Operand::Immediate(it.range.step)));
        let distance = self.code.multiply(trips, stride);
        let end = self.code.add(Operand::Register(watched), distance);
        let (head, again) = (self.code.lines.len(), self.code.label());
        self.code.place(again);
        Turn { counter: first, outer, watched, end, head, again }
    }

    pub fn close(
        &mut self,
        it: &Loop,
        Turn { counter, outer, watched, end, head, again }: Turn,
        iterations: i64,
    ) {
        self.close_pointers(outer, Operand::Immediate(iterations));
        self.code.advance(counter, Operand::Immediate(it.range.step * iterations));
        self.code.branch(Comparison::NotEqual, Operand::Register(watched), end, again);
        self.code.hoist(head);
        self.frame.vars.remove(&it.counter);
    }
}

/// A loop whose body is being emitted.
pub struct Turn {
    counter: R,
    /// The pointers of the loops around it.
    outer: usize,
    /// It ends when this register has that value.
    watched: R,
    end: Operand,
    head: usize,
    again: Label,
}
