description: Another name for inception
same_as: inception
