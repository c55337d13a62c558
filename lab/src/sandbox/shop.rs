//! A small print shop's GraphQL schema.
//!
//! It accepts the same reference twice on purpose: a duplicated write must show.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use async_graphql::{
    Context, EmptySubscription, Error, ErrorExtensions, ID, InputObject, Object, Result,
    SimpleObject, Value, value,
};

const PRODUCTS: [&str; 3] = ["flyer", "poster", "business-card"];
const LEAST_QUANTITY: i32 = 50;

pub type Schema = async_graphql::Schema<Query, Mutation, EmptySubscription>;

pub fn schema() -> Schema {
    Schema::build(Query, Mutation, EmptySubscription)
        .data(Arc::<Mutex<Records>>::default())
        .finish()
}

#[derive(Default)]
struct Records {
    orders: Vec<Order>,
    by_reference: HashMap<String, Vec<usize>>,
}

fn records<'a>(context: &Context<'a>) -> MutexGuard<'a, Records> {
    context.data_unchecked::<Arc<Mutex<Records>>>().lock().expect("no resolver panics")
}

#[derive(Clone, SimpleObject)]
struct Order {
    id: ID,
    /// The customer's own name for the order.
    reference: String,
    product: String,
    quantity: i32,
}

#[derive(InputObject)]
struct OrderInput {
    reference: String,
    #[graphql(default = "flyer")]
    product: String,
    #[graphql(default = 100)]
    quantity: i32,
}

/// The server's own count.
#[derive(SimpleObject)]
struct Tally {
    orders: usize,
    references: usize,
    /// References that were ordered more than once.
    duplicated: Vec<String>,
}

pub struct Query;

#[Object]
impl Query {
    async fn products(&self) -> &[&str] {
        &PRODUCTS
    }

    async fn orders(&self, context: &Context<'_>) -> Vec<Order> {
        records(context).orders.clone()
    }

    /// The first order with this reference.
    async fn order(&self, context: &Context<'_>, reference: String) -> Option<Order> {
        let records = records(context);
        records.by_reference.get(&reference).map(|found| records.orders[found[0]].clone())
    }

    async fn tally(&self, context: &Context<'_>) -> Tally {
        let records = records(context);
        let repeated = records.by_reference.iter().filter(|(_, found)| found.len() > 1);
        let mut duplicated: Vec<_> = repeated.map(|(reference, _)| reference.clone()).collect();
        duplicated.sort();
        Tally { orders: records.orders.len(), references: records.by_reference.len(), duplicated }
    }
}

pub struct Mutation;

#[Object]
impl Mutation {
    async fn create_order(&self, context: &Context<'_>, input: OrderInput) -> Result<Order> {
        let OrderInput { reference, product, quantity } = input;
        if !PRODUCTS.contains(&product.as_str()) {
            return Err(refusal(
                "NOT_FOUND",
                "PRODUCT_NOT_FOUND",
                value!({ "products": PRODUCTS }),
            ));
        }
        check_quantity(quantity)?;
        let mut records = records(context);
        let index = records.orders.len();
        records.by_reference.entry(reference.clone()).or_default().push(index);
        records.orders.push(Order { id: (index + 1).into(), reference, product, quantity });
        Ok(records.orders[index].clone())
    }

    async fn update_order(
        &self,
        context: &Context<'_>,
        reference: String,
        quantity: i32,
    ) -> Result<Order> {
        check_quantity(quantity)?;
        let mut records = records(context);
        let Some(index) = records.by_reference.get(&reference).map(|found| found[0]) else {
            return Err(refusal("NOT_FOUND", "ORDER_NOT_FOUND", value!({})));
        };
        records.orders[index].quantity = quantity;
        Ok(records.orders[index].clone())
    }
}

fn check_quantity(quantity: i32) -> Result<()> {
    if quantity < LEAST_QUANTITY {
        Err(refusal("VALIDATION", "QUANTITY_TOO_LOW", value!({ "min": LEAST_QUANTITY })))
    } else {
        Ok(())
    }
}

fn refusal(code: &str, sub_code: &str, params: Value) -> Error {
    Error::new(sub_code.to_lowercase().replace('_', " ")).extend_with(|_, extensions| {
        extensions.set("code", code);
        extensions.set("subCode", sub_code);
        extensions.set("params", params);
    })
}
