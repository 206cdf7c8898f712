# frozen_string_literal: true

require 'open3'

module Bench
  module Command
    TIME_LIMIT = 600

    # Runs a program to its end and returns its standard output. Raises Error if it fails.
    def self.run(*command)
      command = command.map(&:to_s)
      output, errors, status = Open3.capture3('timeout', '--foreground', TIME_LIMIT.to_s, *command)
      raise Error, "#{command.join(' ')}: #{status}\n#{errors}" unless status.success?

      output
    end
  end
end
