//! Lists, doctor and the console go through people a page at a time.

use super::{PEOPLE, profile};
use crate::console::{Visitor, between};
use crate::world::{Bot, World, column};

impl Bot {
    /// One field of each page's items.
    async fn pages(&self, route: &str, field: &str) -> Vec<Vec<String>> {
        let (mut pages, mut cursor) = (Vec::new(), String::new());
        loop {
            let page = self.get(&format!("{route}&cursor={cursor}")).await;
            pages.push(column(&page, field));
            let Some(next) = page["next_cursor"].as_str() else { return pages };
            cursor = next.to_owned();
        }
    }
}

#[tokio::test]
async fn the_pages_of_the_file_list_add_up_to_the_whole_one() {
    let world = World::start().await;
    let bot = world.public_bot().await;
    for path in ["a.md", "private/p001/笔记.md", "USER.md", "茶.md"] {
        bot.write(path, "text").await;
    }
    let whole = column(&bot.get("/files").await, "path");
    assert_eq!(whole[..3], ["SOUL.md", "USER.md", &profile(0)]);
    assert_eq!(whole.len(), PEOPLE + 5);
    for route in ["/files?limit=101", "/files?limit=101&rev=HEAD"] {
        let pages = bot.pages(route, "path").await;
        assert_eq!((pages.len(), pages.concat()), (6, whole.clone()));
    }
    bot.api.get(&format!("{}/files?cursor=AA", bot.url)).await.expect(422);
}

#[tokio::test]
async fn doctor_finds_each_profile_on_its_own_page() {
    let world = World::start().await;
    let bot = world.public_bot().await;
    for person in [3, 599] {
        bot.write(&profile(person), "茶".repeat(9_000)).await;
    }
    bot.write("MEMORY.md", format!("- see {}\n", profile(598))).await;
    assert_eq!(
        bot.pages("/doctor?limit=250", "path").await,
        [vec![profile(3)], vec![], vec![profile(599)]]
    );
    assert_eq!(bot.pages("/doctor?", "code").await, [["over_limit", "over_limit"]]);
}

#[tokio::test]
async fn the_consoles_tree_has_a_page_of_people_and_the_open_file() {
    let world = World::start().await;
    let (_bot, visitor) = (world.public_bot().await, Visitor::admin(&world.server).await);
    let listed = |page: &str, person| page.contains(&format!("data-path=\"{}\"", profile(person)));
    let first = visitor.page(&format!("/bots/public/files/{}", profile(500))).await;
    assert_eq!([49, 50, 499, 500].map(|n| listed(&first, n)), [true, false, false, true]);
    let second = visitor.page(between(&first, "id=\"more-people\" href=\"", "\"")).await;
    assert_eq!([49, 50, 99, 500].map(|n| listed(&second, n)), [false, true, true, true]);
}
