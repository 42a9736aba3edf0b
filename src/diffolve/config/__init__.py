"""From what the user wrote to checked, resolved components. Private."""
