"""The fetcher: requests each job's page, and puts it on the log as it was served."""
