//! `memset` and `memcpy` of whole elements, as loops.

use ir::{Assign, BinaryOp, Class, Expr, ExprKind, Loop, Node, Position, Refusal, Type, walk};
use rucc_sema::{DeclKind, ExprId, ExprKind as C, Linkage};

use super::Unit;
use super::lvalue::{Element, Lvalue, Projection, Root};
use super::translate::{Result, Translator};

impl Unit<'_> {
    /// The name of the function, if the program does not define it.
    pub(super) fn library_function(&self, callee: ExprId) -> Option<String> {
        let C::Decl(decl) = self.tree[self.unconverted(callee)].kind else { return None };
        let declared = &self.tree[decl];
        let own_body = declared.body.map(|body| Position(self.tree.stmt_span(body).lo));
        let is_from_library = declared.kind == DeclKind::Function
            && declared.linkage == Linkage::External
            && declared.asm_label.is_none()
            && own_body.is_none_or(|body| self.source.line(body).in_system_header);
        // Under a strict `-std=`, names that later standards added belong to the program, unless a header declares
        // them.
        let is_reserved = || {
            let mut mentions =
                declared.name.into_iter().flat_map(|name| self.words.within(name, 0..usize::MAX));
            !self.source.predefined.has("__STRICT_ANSI__")
                || self.name(decl).starts_with("__")
                || mentions
                    .next()
                    .is_some_and(|first| self.source.line(Position(first as u32)).in_system_header)
        };
        (is_from_library && is_reserved()).then(|| self.name(decl).trim_start_matches("__builtin_").into())
    }

    pub(super) fn is_memory_call(&self, callee: ExprId) -> bool {
        self.library_function(callee).is_some_and(|name| name == "memset" || name == "memcpy")
    }
}

impl Translator<'_> {
    pub(super) fn memory_call(&mut self, callee: ExprId, arguments: &[ExprId]) -> Result<()> {
        let (refusal, at) = (self.unit.refuse_call(callee), self.unit.position(callee));
        let outer = self.as_loops(arguments, at).ok_or_else(|| refusal.clone())?;
        let loops = walk(&outer.body).filter(|node| matches!(node, Node::Loop(_))).count() + 1;
        self.out.push(Node::Loop(outer));
        self.memory_calls.extend(std::iter::repeat_n(refusal, loops));
        Ok(())
    }

    /// The library is hard to beat, so these loops only serve to let the loops beside them be optimized together. Gives
    /// the refusal if the nest has no other inner loop.
    pub(super) fn lone_memory_call(&self) -> Option<Refusal> {
        let loops = |block| walk(block).filter(|node| matches!(node, Node::Loop(_))).count();
        let outermost = self.out.iter().filter(|node| matches!(node, Node::Loop(_))).count();
        self.memory_calls.first().cloned().filter(|_| loops(&self.out) == outermost + self.memory_calls.len())
    }

    /// One loop over what the pointer points to, and one for each dimension of that.
    fn as_loops(&mut self, arguments: &[ExprId], at: Position) -> Option<Loop> {
        let (unit, &[to, from, bytes]) = (self.unit, arguments) else { return None };
        let shape =
            |this: &Self, pointer| Some(this.dimensions(unit.referent(unit.tree[unit.uncast(pointer)].ty)?));
        let (lengths, ty) = shape(self, to)?;
        let rows: Vec<_> = lengths.iter().copied().collect::<Option<_>>()?;
        let mut headers = Vec::new();
        for _ in 0..=rows.len() {
            let name = self.counter_name(if headers.len() < rows.len() { "row" } else { "element" }.into());
            headers.push(Loop::new(self.nest.add_counter(name), Expr::integer(0, Type::LONG), 1, at));
        }
        let counters: Vec<_> =
            headers.iter().map(|header| Expr::new(ExprKind::Var(header.counter), Type::LONG)).collect();
        // A `long double` has bytes that no assignment copies.
        let element = unit.arithmetic(ty).filter(|ty| ty.bytes <= 8 && ty.class != Class::Bool)?;
        let target = self.nth_element(to, &counters)?;
        let target = self.target_place(target, ty, at).ok()?;
        let value = if unit.is_pointer(from) {
            let (_, ty) = shape(self, from).filter(|(own, _)| *own == lengths)?;
            let source = self.nth_element(from, &counters)?;
            let source = self.read_place(source, ty, at).ok()?;
            Some(source).filter(|source| source.ty == element)?
        } else {
            unit.integer_constant(from).filter(|&byte| byte == 0).map(|_| Expr::integer(0, Type::INT))?
        };
        let size = Some(rows.iter().product::<i64>() * i64::from(element.bytes)).filter(|&size| size > 0)?;
        let count = in_elements(self.index_expr(|this| this.value(bytes)).ok()?, size.into())?;

        // The call evaluates its arguments once, before it stores anything.
        let fixed = target.subscripts.iter().chain(value.operands()).chain([&count]);
        if fixed.flat_map(Expr::loads).any(|load| load.array == target.array) {
            return None;
        }
        let counts = [count]
            .into_iter()
            .chain(rows.into_iter().map(|length| Expr::integer(length.into(), Type::LONG)));
        let mut node = Node::Assign(Assign::new(target, value.cast(element)));
        for ((header, counter), count) in
            headers.into_iter().zip(counters).zip(counts.collect::<Vec<_>>()).rev()
        {
            let condition = Expr::binary(BinaryOp::Less, counter.cast(count.ty), count);
            node = Node::Loop(Loop { condition, body: vec![node], ..header });
        }
        if let Node::Loop(outer) = node { Some(outer) } else { None }
    }

    fn nth_element(&mut self, pointer: ExprId, counters: &[Expr]) -> Option<Lvalue> {
        let Lvalue::Element(mut element) = self.pointee(self.unit.uncast(pointer)).ok()? else { return None };
        // The library may run on into the next row or member. The guard checks only the rows of the program's arrays.
        let Element { root, route, subscripts } = &mut element;
        let is_checked = matches!(root, Root::Outside(_)) || route.len() == 1;
        let last = subscripts
            .last_mut()
            .filter(|_| is_checked && route.iter().all(|selector| *selector == Projection::Index))?;
        *last = Expr::binary(BinaryOp::Add, last.clone(), counters[0].clone());
        subscripts.extend_from_slice(&counters[1..]);
        route.resize(subscripts.len(), Projection::Index);
        Some(Lvalue::Element(element))
    }
}

/// `bytes / size`, if one factor of `bytes` is plainly a multiple of `size`.
fn in_elements(bytes: Expr, size: i128) -> Option<Expr> {
    match bytes.kind {
        _ if size == 1 => Some(bytes),
        ExprKind::Integer(value) => (value % size == 0).then(|| Expr::integer(value / size, bytes.ty)),
        ExprKind::Binary(BinaryOp::Multiply, sides) => {
            let [left, right] = *sides;
            let divided = |factor: &Expr, other: &Expr| {
                Some(Expr::binary(BinaryOp::Multiply, other.clone(), in_elements(factor.clone(), size)?))
            };
            divided(&right, &left).or_else(|| divided(&left, &right))
        }
        _ => None,
    }
}
