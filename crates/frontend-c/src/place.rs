//! Lvalues of C to inputs, scalars and accesses.

use ir::{
    Access, Array, ArrayId, ArrayKind, BinaryOp, Expr, ExprKind, Origin, Position, Reason, Type, Var, VarId,
    VarKind,
};
use rucc_ast::UnaryOp as Unary;
use rucc_sema::{DeclId, ExprId, ExprKind as C, Linkage, StorageDuration};
use rucc_types::{Qualifiers, TypeId, TypeKind};

use super::translate::{Binding, Result, Translator};

/// An lvalue that is the same object throughout the nest, and that the code around it can spell.
#[derive(Clone, PartialEq)]
pub(super) struct Path {
    pub origin: Origin,
    pub ty: TypeId,
    /// The variable, if it is no more than that.
    pub decl: Option<DeclId>,
    /// Whether it stands for a copy of itself, in a struct that an inlined function took by value.
    pub copied: bool,
}

#[derive(Clone)]
pub(super) enum Place {
    Fixed(Path),
    /// A variable that is declared in the nest or in an inlined function.
    Local(DeclId),
    Element(Element),
    /// A temporary, or a member of one.
    Scalar(ArrayId),
    /// A struct that no code outside the nest sees.
    Members(Vec<Place>),
}

impl Place {
    /// Those of a temporary, in order.
    pub fn scalars(&self) -> Vec<ArrayId> {
        match self {
            Self::Scalar(scalar) => vec![*scalar],
            Self::Members(members) => members.iter().flat_map(Self::scalars).collect(),
            _ => vec![],
        }
    }

    /// The array or pointer and the subscript, if one subscript leads to it from the code around the nest.
    pub fn in_plain_array(self) -> Option<(Path, Expr)> {
        match self {
            Self::Element(Element { root: Root::Outside(array), route, mut subscripts })
                if route == [Turn::Index] =>
            {
                Some((array, subscripts.remove(0)))
            }
            _ => None,
        }
    }
}

/// What subscripts and members lead to from an array or a pointer.
#[derive(Clone)]
pub(super) struct Element {
    pub root: Root,
    pub route: Vec<Turn>,
    /// One for each [`Turn::Index`].
    pub subscripts: Vec<Expr>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Root {
    Outside(Path),
    Local(ArrayId, TypeId),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Turn {
    Index,
    Member(u32),
}

impl Translator<'_> {
    pub(super) fn place(&mut self, lvalue: ExprId) -> Result<Place> {
        let at = self.unit.position(lvalue);
        match self.unit.tree[lvalue].kind {
            C::Decl(decl) if self.is_local(decl) => match self.bindings.get(&decl) {
                Some(Binding::Copy(path)) => Ok(Place::Fixed(path.clone())),
                Some(Binding::Struct(place)) => Ok(place.clone()),
                _ => Ok(Place::Local(decl)),
            },
            C::Decl(decl) => Ok(Place::Fixed(self.path(decl, at)?)),
            C::Subscript { base, index } => self.offset(base, BinaryOp::Add, index),
            C::Unary { op: Unary::Deref, operand } => self.pointee(operand),
            C::Member { base, field } => {
                let whole = self.place(self.unit.unconverted(base))?;
                self.member(whole, self.unit.tree[base].ty, field, at)
            }
            C::CompoundLiteral(decl) if self.unit.is_struct(self.unit.tree[decl].ty) => {
                self.local_struct(decl, at)
            }
            C::Call { callee, args } if self.inlinable(callee).is_some() => {
                self.inline_struct(callee, &self.unit.tree[args], self.unit.tree[lvalue].ty)
            }
            C::Call { callee, .. } => Err(self.unit.refuse_call(callee)),
            C::Cond { cond, then, otherwise } => self.chosen_struct(cond, [then, otherwise], at),
            _ => Err(Reason::Unsupported(
                "a string, a literal array or a struct that is assigned inside an expression",
            )
            .at(at)),
        }
    }

    /// The place of a pointer. In a table that only constants pick from, each pointer stands alone.
    pub(super) fn pointer_place(&mut self, lvalue: ExprId) -> Result<Place> {
        let place = self.place(lvalue)?;
        let Place::Element(Element { root: Root::Outside(table), route, subscripts }) = &place else {
            return Ok(place);
        };
        let index = subscripts[0].as_integer().filter(|_| *route == [Turn::Index]);
        let Some(index) = index.filter(|_| !self.lessons.tables.contains(&table.origin.text)) else {
            self.lessons.tables.insert(table.origin.text.clone());
            return Ok(place);
        };
        let text = format!("{}[{index}]", table.origin.text);
        let origin = self.behind(table, text.clone(), &text);
        Ok(Place::Fixed(Path { origin, ty: self.unit.tree[lvalue].ty, decl: None, copied: false }))
    }

    pub(super) fn member(&mut self, whole: Place, record: TypeId, index: u32, at: Position) -> Result<Place> {
        let (name, ty, _) = self.unit.field(record, index).map_err(|reason| reason.at(at))?;
        match whole {
            Place::Members(mut members) => Ok(members.swap_remove(index as usize)),
            Place::Local(_) | Place::Scalar(_) => Err(self.unit.unsupported_type(record).at(at)),
            Place::Fixed(Path { copied: true, .. })
                if matches!(self.unit.kind(ty), TypeKind::Array { .. }) =>
            {
                Err(self.unit.unsupported_type(record).at(at))
            }
            Place::Fixed(Path { origin, copied, .. }) => Ok(Place::Fixed(Path {
                origin: Origin { text: format!("{}.{name}", origin.text), addressable: true, ..origin },
                ty,
                decl: None,
                copied,
            })),
            Place::Element(Element { root: Root::Outside(pointer), route, subscripts })
                if route.len() == 1
                    && self.unit.is_pointer_type(pointer.ty)
                    && subscripts[0].kind == ExprKind::Integer(0) =>
            {
                let text = format!("{}->{name}", pointer.origin.text);
                Ok(Place::Fixed(Path {
                    origin: self.behind(&pointer, text, &pointer.origin.text),
                    ty,
                    decl: None,
                    copied: false,
                }))
            }
            Place::Element(mut element) => {
                element.route.push(Turn::Member(index));
                Ok(Place::Element(element))
            }
        }
    }

    /// The origin of something that is reached through `pointer`, which must not change either.
    fn behind(&mut self, pointer: &Path, text: String, object: &str) -> Origin {
        let mut behind = pointer.origin.behind.clone();
        if self.unit.is_pointer_type(pointer.ty) {
            behind.push(object.into());
        }
        self.anchor(pointer);
        Origin { text, addressable: true, behind }
    }

    /// Has the guard see to it that no store changes a pointer which is read before the nest.
    pub(super) fn anchor(&mut self, pointer: &Path) {
        if self.unit.is_pointer_type(pointer.ty) && !self.nest.anchors.contains(&pointer.origin) {
            self.nest.anchors.push(pointer.origin.clone());
        }
    }

    pub(super) fn path(&self, decl: DeclId, at: Position) -> Result<Path> {
        let (unit, declared) = (self.unit, &self.unit.tree[decl]);
        if !self.calls.is_empty() && !unit.is_visible(decl, self.last) {
            return Err(
                Reason::Unsupported("a function whose variables cannot be named where it is called").at(at)
            );
        }
        if unit.is_struct(declared.ty)
            && declared.duration == StorageDuration::Automatic
            && self.whole.is_none()
        {
            self.require_address(decl, at)?;
        }
        let reachable = declared.linkage == Linkage::External || unit.mentions.has_address_taken(decl);
        let addressable = reachable && !unit.is_qualified(declared.ty, Qualifiers::CONST);
        Ok(Path {
            origin: Origin { text: unit.name(decl), addressable, behind: vec![] },
            ty: declared.ty,
            decl: Some(decl),
            copied: false,
        })
    }

    /// The value of an lvalue.
    pub(super) fn read(&mut self, lvalue: ExprId) -> Result<Expr> {
        let place = self.place(lvalue)?;
        self.read_place(place, self.unit.tree[lvalue].ty, self.unit.position(lvalue))
    }

    pub(super) fn read_place(&mut self, place: Place, ty: TypeId, at: Position) -> Result<Expr> {
        let ty = self.checked_type(&place, ty, at)?;
        let decl = match &place {
            Place::Local(decl) | Place::Fixed(Path { decl: Some(decl), .. }) => Some(*decl),
            _ => None,
        };
        if let Some(&(_, counter)) = self.open.iter().rfind(|(open, _)| decl.is_some() && *open == decl) {
            return Ok(Expr::new(ExprKind::Var(counter), ty));
        }
        if let Some(value) = self.selected(&place) {
            return Ok(Expr::integer(value, ty));
        }
        let unchanging = match &place {
            Place::Local(decl) => match self.bindings.get(decl) {
                Some(Binding::Value(value)) => return Ok(value.clone()),
                _ => None,
            },
            Place::Fixed(path) if self.changes(path) => None,
            Place::Fixed(path) => match self.small_constant(path) {
                Some(value) => return Ok(Expr::integer(value, ty)),
                None => Some(path.origin.clone()),
            },
            Place::Element(element) => self.size_in_memory(element).filter(|_| ty.is_index()),
            Place::Scalar(_) | Place::Members(_) => None,
        };
        match unchanging {
            Some(origin) => Ok(Expr::new(ExprKind::Var(self.input(origin, ty)), ty)),
            None => {
                let access = self.access(place, at)?;
                Ok(self.nest.load(access))
            }
        }
    }

    pub(super) fn input(&mut self, origin: Origin, ty: Type) -> VarId {
        let name = origin.text.clone();
        *self
            .inputs
            .entry(name.clone())
            .or_insert_with(|| self.nest.vars.add(Var { name, ty, kind: VarKind::Input(origin) }))
    }

    /// A size such as `*n`, `shape[1]` or `items[k].length`, which is read once before the nest.
    fn size_in_memory(&mut self, element: &Element) -> Option<Origin> {
        let (Root::Outside(path), [Turn::Index, members @ ..], [subscript]) =
            (&element.root, &element.route[..], &element.subscripts[..])
        else {
            return None;
        };
        // Between 64-bit types a conversion changes no address.
        let is_wide =
            subscript.operands().first().is_some_and(|it| it.ty.bytes == 8 && it.operands().is_empty());
        let index = match if is_wide { subscript.uncast() } else { subscript.widened_from() }.kind {
            ExprKind::Integer(index) => index.to_string(),
            ExprKind::Var(var) => match &self.nest.vars[var].kind {
                VarKind::Input(origin) if origin.behind.is_empty() => origin.text.clone(),
                _ => return None,
            },
            _ => return None,
        };
        let (mut text, mut ty) = (format!("{}[{index}]", path.origin.text), self.unit.referent(path.ty)?);
        for turn in members {
            let Turn::Member(member) = *turn else { return None };
            let (name, own, _) = self.unit.field(ty, member).ok()?;
            (text, ty) = (format!("{text}.{name}"), own);
        }
        (self.steering && !self.lessons.assigned.contains(&format!("{}[]", path.origin.text)))
            .then(|| self.behind(path, text.clone(), &text))
    }

    /// The element or scalar that an assignment stores to.
    pub(super) fn target(&mut self, lvalue: ExprId) -> Result<Access> {
        let place = self.place(lvalue)?;
        self.target_place(place, self.unit.tree[lvalue].ty, self.unit.position(lvalue))
    }

    pub(super) fn target_place(&mut self, place: Place, ty: TypeId, at: Position) -> Result<Access> {
        self.checked_type(&place, ty, at)?;
        self.lessons.assigned.extend(match &place {
            Place::Fixed(path) => Some(path.origin.text.clone()),
            Place::Element(Element { root: Root::Outside(path), .. }) => {
                Some(format!("{}[]", path.origin.text))
            }
            _ => None,
        });
        self.access(place, at)
    }

    fn checked_type(&self, place: &Place, ty: TypeId, at: Position) -> Result<Type> {
        let name = || match place {
            Place::Local(decl) => self.unit.name(*decl),
            Place::Fixed(path) | Place::Element(Element { root: Root::Outside(path), .. }) => {
                path.origin.text.clone()
            }
            Place::Element(Element { root: Root::Local(array, _), .. }) | Place::Scalar(array) => {
                self.nest.arrays[*array].name.clone()
            }
            Place::Members(_) => "a struct".into(),
        };
        self.unit.plain_type(ty).map_err(|reason| {
            if let Reason::Volatile(_) = reason { Reason::Volatile(name()) } else { reason }.at(at)
        })
    }

    fn access(&mut self, place: Place, at: Position) -> Result<Access> {
        let array = match place {
            Place::Element(element) => return self.element_access(element, at),
            Place::Scalar(scalar) => scalar,
            Place::Members(_) => return Err(Reason::Unreadable.at(at)),
            Place::Fixed(Path { copied: true, .. }) => {
                return Err(
                    Reason::Unsupported("a struct that changes while a function has a copy of it").at(at)
                );
            }
            Place::Fixed(path) => {
                self.scalars.insert(path.origin.text.clone());
                self.outside_scalar(&path, at)?
            }
            Place::Local(decl) => {
                self.scalars.insert(self.key(decl));
                match self.bindings.get(&decl) {
                    Some(Binding::Scalar(scalar)) => *scalar,
                    _ => return Err(Reason::CounterDisturbed(self.unit.name(decl)).at(at)),
                }
            }
        };
        Ok(Access { array, subscripts: vec![], at })
    }

    /// Tells the variable from all others that the nest uses.
    pub(super) fn key(&self, decl: DeclId) -> String {
        if self.is_local(decl) { format!("{decl:?}") } else { self.unit.name(decl) }
    }

    pub(super) fn is_local(&self, decl: DeclId) -> bool {
        let at = self.unit.tree.decl_span(decl).lo as usize;
        let in_call = |function: DeclId| {
            let function = &self.unit.tree[function];
            self.unit.tree[function.params].contains(&decl)
                || function.body.is_some_and(|body| self.unit.extent(body).contains(&at))
        };
        let is_object = self.whole.as_ref().is_some_and(|whole| whole.outside.contains(&decl));
        self.span.contains(&at) && !is_object || self.calls.iter().any(|call| in_call(call.function))
    }

    pub(super) fn changes(&self, path: &Path) -> bool {
        self.lessons.assigned.contains(&path.origin.text)
            || path.decl.is_some_and(|decl| self.unit.mentions.is_assigned(decl, self.span.clone()))
    }

    /// The call of a nest takes the address of what it hands back, and of a struct's members.
    pub(super) fn require_address(&self, decl: DeclId, at: Position) -> Result<()> {
        match !self.is_sketching() && self.unit.is_register(decl) {
            true => {
                Err(Reason::Unsupported("a `register` variable that is a struct or is read after the loop")
                    .at(at))
            }
            false => Ok(()),
        }
    }

    /// The storage of a scalar that the nest assigns and that the code around it declares.
    pub(super) fn outside_scalar(&mut self, path: &Path, at: Position) -> Result<ArrayId> {
        let text = &path.origin.text;
        self.lessons.assigned.extend(self.calls.first().map(|_| text.clone()));
        if let Some(&known) = self.arrays.get(text) {
            return Ok(known);
        }
        let element = self.unit.plain_type(path.ty).map_err(|reason| reason.at(at))?;
        let live = path.decl.is_none_or(|decl| self.unit.is_live_after(decl, self.last));
        path.decl.filter(|_| live).map_or(Ok(()), |decl| self.require_address(decl, at))?;
        // The threads of the user's OpenMP construct may share a local variable.
        let shared = self.last.in_openmp || path.decl.is_none_or(|decl| !self.unit.is_unshared(decl));
        let array = self.nest.arrays.add(Array::new(
            text,
            element,
            ArrayKind::Scalar { origin: path.origin.clone(), live, shared },
        ));
        self.arrays.insert(text.clone(), array);
        Ok(array)
    }
}
