//! `Steadycall\Pages`: the nodes of a connection, as an iterator.

use std::cell::{RefCell, RefMut};

use ext_php_rs::prelude::*;
use ext_php_rs::types::Zval;
use ext_php_rs::zend::ce;
use steadycall::Error;

use crate::classes::exception;
use crate::driver::Driver;

#[php_class]
#[php(name = "Steadycall\\Pages")]
#[php(implements(ce = ce::iterator, stub = "\\Iterator"))]
pub struct Pages(RefCell<Walk>);

struct Walk {
    driver: Driver,
    page: Zval,
    /// The present node's index in the page, and in the whole walk.
    index: usize,
    key: i64,
    /// Whether the caller has seen the present node.
    is_taken: bool,
}

#[php_impl]
impl Pages {
    /// Nodes are not kept, so a second `foreach` goes on after the last node that was seen.
    pub fn rewind(&self) -> PhpResult<()> {
        if self.walk()?.is_taken { self.next() } else { Ok(()) }
    }

    pub fn valid(&self) -> PhpResult<bool> {
        Ok(self.fetched()?.left() > 0)
    }

    pub fn key(&self) -> PhpResult<i64> {
        Ok(self.walk()?.key)
    }

    pub fn current(&self) -> PhpResult<Zval> {
        let mut walk = self.fetched()?;
        walk.is_taken = walk.left() > 0;
        let node = walk.page.array().and_then(|page| page.get_index(walk.index as i64));
        Ok(node.map_or_else(Zval::null, Zval::shallow_clone))
    }

    pub fn next(&self) -> PhpResult<()> {
        let mut walk = self.fetched()?;
        walk.index += 1;
        walk.key += 1;
        walk.is_taken = false;
        Ok(())
    }

    pub fn cursor(&self) -> PhpResult<Option<String>> {
        let walk = self.walk()?;
        Ok(walk.driver.task.cursor(walk.left() - usize::from(walk.is_taken)))
    }
}

impl Pages {
    pub fn new(driver: Driver) -> Self {
        Self(RefCell::new(Walk { driver, page: Zval::new(), index: 0, key: 0, is_taken: false }))
    }

    fn walk(&self) -> PhpResult<RefMut<'_, Walk>> {
        self.0
            .try_borrow_mut()
            .map_err(|_| exception(Error::input("pages cannot be read from their own hook")))
    }

    fn fetched(&self) -> PhpResult<RefMut<'_, Walk>> {
        let mut walk = self.walk()?;
        while walk.left() == 0 {
            walk.page = walk.driver.data()?;
            walk.index = 0;
            // That was the last, or the script is exiting.
            if walk.page.is_null() {
                break;
            }
        }
        Ok(walk)
    }
}

impl Walk {
    fn left(&self) -> usize {
        self.page.array().map_or(0, |page| page.len().saturating_sub(self.index))
    }
}
