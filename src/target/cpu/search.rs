//! The search for the first iteration that leaves a loop, and how the user's loop calls for it.
//!
//! Vectors reach past that iteration, but only within pages that an earlier one has read, so they cannot fault.

use itertools::Itertools;

use super::Wrapper;
use super::emitter::Emitter;
use super::frame::{Frame, Lanes};
use crate::ir::{self, Affine, BinaryOp, Condition, Exit, Header};
use crate::target::c::{Expr, Stmt};

/// Most searches end soon. The user's own loop runs this far before it makes the call.
const HEAD_START: i64 = 32;
/// The vectors that share one branch.
pub const SEARCHED_VECTORS: usize = 4;

impl Emitter<'_> {
    /// Goes around the loop from its test onward, and makes the first part of its header a loop that runs once.
    pub fn resuming(&self, exit: &Exit, assertion: &str, call: &Expr) -> Wrapper {
        let (close, reopen, test) = match exit.header {
            Header::While => ("1)", "while (", ""),
            Header::For => (";)", "for (; ", ""),
            Header::ForWithoutTest => (";)", "for (; ", "1"),
        };
        let wait = self.support.name("wait");
        let once = format!("(void)(__builtin_expect(--{wait} != 0, 1) || {call})");
        Wrapper {
            before: format!("{close} {{ long {wait} = {HEAD_START}; {assertion} {{ {reopen}{once}, {test}"),
            after: " } break; }",
        }
    }

    /// Lowers the count to the number of iterations before the first that leaves.
    pub fn search(&mut self, exit: &Exit) -> Stmt {
        let [counter, count] = [exit.counter, exit.count].map(|var| self.var_name(var));
        let mut out = vec![Stmt::define("long", &counter, Expr::number(0))];
        let ahead = Vec::from_iter(self.page_by_page(exit));
        if exit.tests.iter().flat_map(ir::Expr::parts).any(|part| part.ty.is_float()) {
            // A new flag may stem from beyond the end. Then the search starts over, one iteration at a time.
            let modes = Expr::Word(self.fresh("modes"));
            let again = Stmt::Assign(Expr::word(&counter), Expr::number(0));
            out.extend([
                Stmt::define(self.support.name("modes"), modes.to_string(), self.helper("get_modes", [])),
                Stmt::when(self.helper("traps", [modes.clone()]).prefixed("!"), ahead),
                Stmt::when(self.helper("drops_new_flags", [modes]), vec![again]),
            ]);
        } else {
            out.extend(ahead);
        }
        out.push(self.one_by_one(exit, &exit.count.into()));
        out.push(Stmt::Assign(Expr::Word(count), Expr::Word(counter)));
        Stmt::Block(out)
    }

    /// The first iteration on each page is tested alone. If it stays, the original reads that page too.
    fn page_by_page(&mut self, exit: &Exit) -> Option<Stmt> {
        let (tests, lanes) = self.tests_in_lanes(&exit.tests, exit.counter, 1)?;
        let mut end = Expr::Word(self.var_name(exit.count));
        for load in exit.tests.iter().flat_map(ir::Expr::loads).unique() {
            let Some(stride @ (1 | -1)) = self.nest.stride(load, exit.counter) else { continue };
            let bytes = Expr::number(stride * i64::from(self.nest.arrays[load.array].element.bytes));
            let address = self.stored(load, &Frame::default()).prefixed("&");
            let room = self.helper("left_in_page", [address, bytes]);
            let beyond = self.affine(&exit.counter.into()).binary(BinaryOp::Add, room);
            end = self.helper("min", [end, beyond]);
        }
        let page_end = self.nest.add_counter("end");
        let mut body = vec![Stmt::define("const long", self.var_name(page_end), end)];
        for vectors in [SEARCHED_VECTORS, 1] {
            body.push(self.skip_blocks(
                &tests,
                Lanes { vectors, ..lanes },
                &(Affine::from(page_end) - 1),
                vec![],
            ));
        }
        body.push(self.one_by_one(exit, &page_end.into()));
        Some(Stmt::While(self.stays(exit, &exit.count.into()), body))
    }

    fn one_by_one(&mut self, exit: &Exit, end: &Affine) -> Stmt {
        let (counter, condition) = (self.var_name(exit.counter), self.stays(exit, end));
        Stmt::For { counter, start: None, condition, step: Expr::number(1), body: vec![], pragma: None }
    }

    fn stays(&mut self, exit: &Exit, end: &Affine) -> Expr {
        let within = self.condition(&Condition::less(exit.counter, end));
        let fail = exit.tests.iter().map(|test| self.scalar(test, &Frame::default()).prefixed("!"));
        Expr::join(BinaryOp::And, [within].into_iter().chain(fail))
    }
}
