# frozen_string_literal: true

require 'json'

module Bench
  # Whether `leaks` raises a false alarm on a warm Redmine under load.
  class Steady
    def initialize(report, quick:)
      @report = report
      @warm_up, @runs, @options = quick ? [100, 1, %w[--duration 15s]] : [600, 5, []]
    end

    def run
      @report.heading('`leaks` on a Redmine that does not leak')
      Server.open do |server|
        @warm_up.times { |number| server.request(number) }
        results = server.under_load { Array.new(@runs) { leaks(server) } }
        @report.text("After #{@warm_up} requests, and under load.")
        @report.table(['Verdict', 'Growing', 'Bounded', 'Findings', 'Steady, with no finding'],
                      results.map { |result| row(result) })
      end
    end

    private

    def leaks(server)
      JSON.parse(Command.run(DEFAULT.program, 'leaks', server.pid, '--format', 'json', *@options))
    end

    def row(result)
      verdict, growing, bounded, findings = result.fetch_values('verdict', 'growing', 'bounded', 'findings')
      [verdict, growing.map { |row| row['owner'] || row['holder'] }.join(', '), bounded.size,
       findings.map { |finding| finding['kind'] }.join(', '), @report.verdict(verdict == 'steady' && findings.empty?)]
    end
  end
end
