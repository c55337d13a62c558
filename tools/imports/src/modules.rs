//! Reads a crate's modules, and finds which of them each one uses.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::path::Path;

use syn::visit::{self, Visit};
use syn::{ItemMod, ItemUse, UseTree, Visibility};

/// The names that lead from the crate's root to a module or an item.
pub type Name = Vec<String>;

#[derive(Default)]
pub struct Modules(BTreeMap<Name, Module>);

#[derive(Default)]
struct Module {
    children: Vec<String>,
    /// Every path that its code names, as written. A re-export is not a use.
    paths: Vec<Name>,
    /// Where each imported name comes from.
    imports: BTreeMap<String, Name>,
}

impl Modules {
    /// `root` is a crate's `lib.rs` or `main.rs`.
    pub fn read(root: &Path) -> Result<Self, Box<dyn Error>> {
        let mut modules = Self::default();
        modules.add(Name::new(), root, root.parent().ok_or("the root has no folder")?)?;
        Ok(modules)
    }

    /// Each pair is a module, and another that defines something that it uses.
    pub fn uses(&self) -> BTreeSet<(Name, Name)> {
        let mut uses = BTreeSet::new();
        for (name, module) in &self.0 {
            let owners = module.paths.iter().filter_map(|path| self.owner(name, path));
            uses.extend(owners.filter(|owner| owner != name).map(|owner| (name.clone(), owner)));
        }
        uses
    }

    fn add(&mut self, name: Name, file: &Path, folder: &Path) -> Result<(), Box<dyn Error>> {
        let text = std::fs::read_to_string(file).map_err(|why| format!("{file:?}: {why}"))?;
        let mut module = Module::default();
        module.visit_file(&syn::parse_file(&text)?);
        for child in &module.children {
            let folder = folder.join(child);
            let flat = folder.with_extension("rs");
            let file = if flat.exists() { flat } else { folder.join("mod.rs") };
            self.add([&name[..], std::slice::from_ref(child)].concat(), &file, &folder)?;
        }
        self.0.insert(name, module);
        Ok(())
    }

    /// The module that defines what `path` names, following re-exports. None for another crate's.
    fn owner(&self, from: &Name, path: &[String]) -> Option<Name> {
        let mut at = from.clone();
        for (index, segment) in path.iter().enumerate() {
            let module = &self.0[&at];
            match segment.as_str() {
                "crate" => at.clear(),
                "super" => drop(at.pop()),
                "self" => {}
                _ if module.children.contains(segment) => at.push(segment.clone()),
                _ => {
                    // The first name is another crate's, or an import that is counted by itself.
                    if index == 0 {
                        return None;
                    }
                    let Some(source) = module.imports.get(segment) else { break };
                    return self.owner(&at, &[source, &path[index + 1..]].concat());
                }
            }
        }
        Some(at)
    }
}

impl Module {
    fn add_use(&mut self, tree: &UseTree, prefix: &[String], is_reexport: bool) {
        let extended = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        let (path, alias) = match tree {
            UseTree::Path(path) => {
                return self.add_use(&path.tree, &extended(&path.ident), is_reexport);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.add_use(tree, prefix, is_reexport);
                }
                return;
            }
            UseTree::Name(name) => (extended(&name.ident), name.ident.to_string()),
            UseTree::Rename(rename) => (extended(&rename.ident), rename.rename.to_string()),
            UseTree::Glob(_) => (prefix.to_vec(), "*".into()),
        };
        if !is_reexport {
            self.paths.push(path.clone());
        }
        self.imports.insert(alias, path);
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_use(&item.tree, &[], !matches!(item.vis, Visibility::Inherited));
    }

    /// Inline modules hold only tests and re-exports, so they are skipped.
    fn visit_item_mod(&mut self, item: &ItemMod) {
        if item.content.is_none() {
            self.children.push(item.ident.to_string());
        }
    }

    fn visit_visibility(&mut self, _: &Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.paths.push(path.segments.iter().map(|it| it.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }
}
