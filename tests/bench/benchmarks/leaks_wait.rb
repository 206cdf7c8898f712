# frozen_string_literal: true

require 'open3'

module Bench
  # What Redmine pays while `leaks` waits between its snapshots, which Snapshot measures.
  class LeaksWait
    # It has the interface of a profiler.
    class Waiting < Memprof
      def name
        '`memprof leaks`, waiting'
      end

      def record(target)
        Open3.popen3(program, 'leaks', target.pid.to_s, '--duration', '1h') do |_, out, errors, leaks|
          said = errors.gets
          raise Error, "leaks did not begin to wait: #{said}" unless said&.start_with?('Watching')

          yield.tap { finish(leaks, out, errors) }
        ensure
          Process.kill(:TERM, leaks.pid) if leaks.alive?
        end
      end

      private

      def finish(leaks, out, errors)
        Process.kill(:INT, leaks.pid)
        out.read
        raise Error, "leaks failed: #{errors.read}" unless leaks.value.success?
      end
    end

    REDMINE_LIMIT = 1.12

    def initialize(report, quick:)
      @report = report
      @quick = quick
    end

    def run
      modes = { Waiting.new => Mode.new(nil, nil, REDMINE_LIMIT, nil) }
      RedmineCpu.new(@report, quick: @quick, modes: modes).run
    end
  end
end
