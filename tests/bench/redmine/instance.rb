# frozen_string_literal: true

# Boots Debian's Redmine with its settings, database and temporary files in INSTANCE_DIR, which
# scripts/redmine prepares. The system's own instance is neither read nor written.

require 'bundler/setup'
require 'pathname'

module RedmineInstance
  APPLICATION = '/usr/share/redmine'

  # Rack middleware to put in front of the application.
  def self.middleware
    @middleware ||= []
  end

  # Debian's Redmine finds everything that belongs to an instance through Redmine.root.
  module Root
    def root
      Pathname.new(ENV.fetch('INSTANCE_DIR'))
    end
  end
end

module Redmine
  singleton_class.prepend(RedmineInstance::Root)
end

Dir.chdir(RedmineInstance::APPLICATION)
require File.join(RedmineInstance::APPLICATION, 'config/environment')
