"""Full-text search and the context filter. Stored terms come from these rules, so changing one needs a migration."""
