//! The search for the first iteration that leaves a loop, and how the user's loop calls for it.
//!
//! Vectors reach past that iteration, but only as those of the C library's searches do: each is an aligned block whose
//! first element the original reads. That cannot fault, and valgrind accepts it.

use ir::{self, Access, Affine, BinaryOp, Condition, Exit, Header, VarId};
use itertools::Itertools;

use super::Wrapper;
use super::emitter::Emitter;
use super::frame::{Frame, Lanes};
use super::transfers::advanced;
use super::vector::Vectorizer;
use crate::c::{Expr, Stmt};

/// Most searches end soon. The user's own loop runs this far before it makes the call.
const HEAD_START: i64 = 32;

impl Emitter<'_> {
    /// Goes around the loop from its test onward, and makes the first part of its header a loop that runs once.
    pub fn resuming(&self, exit: &Exit, declined: &Expr) -> Wrapper {
        let (close, reopen, test) = match exit.header {
            Header::While => ("1)", "while (", ""),
            Header::For => (";)", "for (; ", ""),
            Header::ForWithoutTest => (";)", "for (; ", "1"),
        };
        let wait = self.support.name("wait");
        let once = format!("(void)(__builtin_expect(--{wait} != 0, 1) || {declined})");
        Wrapper {
            before: format!("{close} {{ long {wait} = {HEAD_START}; {{ {reopen}{once}, {test}"),
            after: " } break; }",
        }
    }

    /// Lowers the count to the number of iterations before the first that leaves.
    pub fn search(&mut self, exit: &Exit) -> Stmt {
        let [counter, count] = [exit.counter, exit.count].map(|var| self.var_name(var));
        let mut out = vec![Stmt::define("long", &counter, Expr::number(0))];
        let ahead = Vec::from_iter(self.block_by_block(exit));
        if exit.tests.iter().flat_map(ir::Expr::parts).any(|part| part.ty.is_float()) {
            // A new flag may stem from beyond the end. Then the search starts over, one iteration at a time.
            let modes = Expr::Word(self.fresh("modes"));
            let again = Stmt::Assign(Expr::word(&counter), Expr::number(0));
            out.extend([
                Stmt::define(self.support.name("modes"), modes.to_string(), self.helper("get_modes", [])),
                Stmt::Block(ahead),
                Stmt::when(self.helper("drops_new_flags", [modes]), vec![again]),
            ]);
        } else {
            out.extend(ahead);
        }
        out.push(self.one_by_one(exit, &exit.count.into()));
        out.push(Stmt::Assign(Expr::Word(count), Expr::Word(counter)));
        Stmt::Block(out)
    }

    /// Goes one by one to the start of a block, and on in lanes if all arrays begin one there.
    fn block_by_block(&mut self, exit: &Exit) -> Option<Stmt> {
        let (tests, lanes) = self.tests_in_lanes(&exit.tests, exit.counter, 1)?;
        let width = lanes.width as i64;
        let loads = exit.tests.iter().flat_map(ir::Expr::loads).unique();
        let moving =
            loads.filter_map(|it| Some((it, self.nest.stride(it, exit.counter).filter(|&it| it != 0)?)));
        let moving = moving.collect_vec();
        let leads = |(load, _): &&(&Access, i64)| next_of(load, &moving, exit.counter).is_none();
        let mut distances = Vec::new();
        for &(load, stride) in moving.iter().filter(leads) {
            let bytes = Expr::number(stride * i64::from(self.nest.arrays[load.array].element.bytes));
            let address = self.stored(load, &Frame::default()).prefixed("&");
            distances.push(self.helper("steps_to_block", [address, bytes, Expr::number(width)]));
        }
        let start = self.nest.add_counter("start");
        let first = distances.first()?.clone();
        let agree = distances[1..].iter().map(|other| other.clone().binary(BinaryOp::Equal, first.clone()));
        let distance = Expr::select(Expr::join(BinaryOp::And, agree), first.clone(), Expr::number(-1));
        let define = Stmt::define(
            "const long",
            self.var_name(start),
            if distances.len() > 1 { distance } else { first },
        );
        let head = self.one_by_one(exit, &Affine::least([start.into(), exit.count.into()]));

        let last_start = Affine::from(exit.count) - (width - 1);
        // An iteration that leaves at one test does not read what a later one loads.
        let condition = match moving.len() > 1 && exit.tests.len() > 1 {
            true => self.stays(exit, &last_start),
            false => self.condition(&Condition::less(exit.counter, last_start)),
        };
        let body = self.scoped(|this| this.leave_at_block(&tests, &moving, lanes));
        let (counter, step) = (self.var_name(exit.counter), Expr::number(width));
        let blocks = Stmt::For { counter, start: None, condition, step, body, pragma: None };
        let is_aligned = self.condition(&Condition::equal(exit.counter, start));
        Some(Stmt::Block(vec![define, head, Stmt::when(is_aligned, vec![blocks])]))
    }

    /// Breaks if a test holds in the block that begins at the counter. Each load in `moving` comes with its stride.
    fn leave_at_block(&mut self, tests: &[ir::Expr], moving: &[(&Access, i64)], lanes: Lanes) -> Vec<Stmt> {
        let frame = Frame { lanes: Some(lanes), ..Frame::default() };
        let mut vectors = Vectorizer::new(self, lanes, &frame);
        for &(load, stride) in moving {
            vectors.block_of(load, stride, moving);
        }
        // The host would merge masks by instructions through which valgrind loses track of the lanes that are set.
        let holds = |test| {
            let mask = vectors.truth(test, None);
            vectors.any(&mask)
        };
        let any = Expr::join(BinaryOp::BitOr, tests.iter().map(holds));
        [vectors.out, vec![Stmt::when(any, vec![Stmt::Break])]].concat()
    }

    fn one_by_one(&mut self, exit: &Exit, end: &Affine) -> Stmt {
        let (counter, condition) = (self.var_name(exit.counter), self.stays(exit, end));
        // Without this gcc 15 would read ahead in its own way.
        let body = vec![Stmt::Evaluate(self.helper("has_effects", []))];
        Stmt::For { counter, start: None, condition, step: Expr::number(1), body, pragma: None }
    }

    fn stays(&mut self, exit: &Exit, end: &Affine) -> Expr {
        let within = self.condition(&Condition::less(exit.counter, end));
        let fail = exit.tests.iter().map(|test| self.scalar(test, &Frame::default()).prefixed("!"));
        Expr::join(BinaryOp::And, [within].into_iter().chain(fail))
    }
}

impl Vectorizer<'_, '_> {
    /// Loads the elements of one block. `x[i - 1]` beside `x[i]` begins no block, and is shifted out of the other's.
    fn block_of(&mut self, load: &Access, stride: i64, moving: &[(&Access, i64)]) -> Expr {
        let element = self.emitter.nest.load(load.clone());
        if let Some(known) = self.known.get(&element) {
            return known.clone();
        }
        let first = self.emitter.stored(load, self.frame);
        let block = match next_of(load, moving, self.lanes.counter) {
            Some(next) => {
                let parts =
                    [self.operation(element.ty, "splat", [first]), self.block_of(next, stride, moving)];
                self.operation(element.ty, "shifted_in", parts)
            }
            None => {
                let lowest = advanced(first.prefixed("&"), stride.min(0) * (self.lanes.width as i64 - 1));
                let block = self.operation(element.ty, "load_block", [lowest]);
                self.turned(block, element.ty, stride)
            }
        };
        let block = self.named(block, element.ty, "block");
        self.known.insert(element, block.clone());
        block
    }
}

/// The load among `moving` that reads what this one will in the next iteration.
fn next_of<'a>(load: &Access, moving: &[(&'a Access, i64)], counter: VarId) -> Option<&'a Access> {
    moving.iter().map(|it| it.0).find(|&it| *it == load.moved(counter, 1))
}
