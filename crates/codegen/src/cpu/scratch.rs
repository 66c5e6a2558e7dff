//! The last of the guard: one block of memory for the private arrays that are too large for the stack.

use ir::BinaryOp;
use vector::Kernel;

use super::guard::Guard;
use crate::c::{Expr, Stmt, Variable};

/// Gives the statement that frees it, if the kernel needs any.
pub fn allocate(guard: &mut Guard, kernel: &Kernel) -> Option<Stmt> {
    let (threads, budget, c) = (kernel.threads?, guard.budget(), &mut *guard.c);
    let block = c.fresh("scratch");
    guard.out.push(Stmt::Declare(Variable::new(c.support.name("scratch"), &block), None));
    let mut slabs = vec![c.define(threads, Expr::Word(format!("{block}.threads")))];
    let (mut next, mut shares) = (Expr::Word(format!("{block}.memory")), [vec![], vec![]]);
    for slab in &kernel.slabs {
        let (bytes, share) = (c.repeated(slab.bytes, &slab.extents), c.word(slab.share));
        guard.out.push(c.define(slab.share, c.runtime("padded", [bytes])));
        slabs.push(Stmt::define("char *", c.name(slab.memory), next));
        shares[usize::from(slab.for_each_thread)].push(share.clone());
        let whole =
            if slab.for_each_thread { share.binary(BinaryOp::Multiply, c.word(threads)) } else { share };
        next = c.word(slab.memory).binary(BinaryOp::Add, whole);
    }
    let wanted = if shares[1].is_empty() {
        Expr::Word(c.support.name("most_threads"))
    } else {
        c.runtime("threads", [])
    };
    let [common, each] = shares.map(|all| Expr::join(BinaryOp::Add, all));
    let block = Expr::Word(block).address();
    let found = c.runtime("scratch_begin", [block.clone(), common, each, wanted, budget]);
    guard.decline(found.prefixed("!"), "there is no memory for scratch space, or it would take too much");
    guard.out.extend(slabs);
    Some(guard.c.runtime("scratch_end", [block]).into())
}
