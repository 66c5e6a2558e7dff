//! Outlining: finds what each task captures, so that it can become a function of its own.
//!
//! ```text
//! parallel(0, n - 1, …)            parallel(0, n - 1, …) captures a, x, &found
//!   for i = first to last     =>     for i = first to last
//!     if x[i] == a: found = 1          if x[i] == a: found = 1
//! ```

use crate::{Kernel, Name, Stmt};

pub fn find_captures(kernel: &mut Kernel) {
    let mut body = std::mem::take(&mut kernel.main.body);
    in_block(kernel, &mut body, kernel.parameters.clone());
    kernel.main.body = body;
}

fn in_block(kernel: &Kernel, block: &mut [Stmt], mut visible: Vec<Name>) {
    for stmt in block {
        if let Stmt::Parallel(parallel) = stmt {
            let (body, used) = (&parallel.task.body, kernel.mentioned(&parallel.task.body));
            let is_assigned_scalar = |name| {
                Stmt::targets(body).any(|to| Name::Array(to.array) == name && to.subscripts.is_empty())
            };
            let captured = visible.iter().filter(|name| used.contains(name));
            parallel.captures = captured.map(|&name| (name, is_assigned_scalar(name))).collect();
        } else if Stmt::walk(std::slice::from_ref(stmt)).any(|inner| matches!(inner, Stmt::Parallel(_))) {
            let mut inside = visible.clone();
            if let Stmt::For(node) = stmt {
                inside.extend(node.first.as_ref().map(|_| Name::Var(node.counter)));
            }
            stmt.blocks_mut().into_iter().for_each(|block| in_block(kernel, block, inside.clone()));
        }
        visible.extend(stmt.declared());
    }
}
