"""What the pages that list reports and issues share."""
