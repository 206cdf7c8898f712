# frozen_string_literal: true

require File.expand_path('instance', __dir__)

ENV.fetch('INSTANCE_REQUIRES').each_line(chomp: true) { |file| load file }
RedmineInstance.middleware.each { |middleware| use middleware }
run Rails.application
