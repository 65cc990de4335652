import { BarChart, CustomChart, LineChart, ParallelChart, ScatterChart } from 'echarts/charts';
import { DataZoomSliderComponent, GridComponent, TooltipComponent } from 'echarts/components';
import { init, use, type ECharts, type EChartsCoreOption } from 'echarts/core';
import { CanvasRenderer } from 'echarts/renderers';
import type { JSX } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Standing } from '../standing.js';
import { formatNumber, plain } from '../text.js';

use([BarChart, CustomChart, LineChart, ParallelChart, ScatterChart]);
use([DataZoomSliderComponent, GridComponent, TooltipComponent, CanvasRenderer]);

export type Colour = Standing | 'front' | 'text' | 'muted' | 'line' | 'card' | 'faint' | 'retry';

/** From the style sheet, in the present theme. */
export function colour(name: Colour): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/** What the library tells about the item under the pointer. */
export interface Hit {
  seriesIndex: number;
  dataIndex: number;
}

export function tooltip(lines: (hit: Hit) => string[]): object {
  return {
    confine: true,
    transitionDuration: 0,
    backgroundColor: colour('card'),
    borderColor: colour('line'),
    textStyle: { color: colour('text'), fontSize: 13 },
    // The library would take a string for markup.
    formatter: (hit: Hit) =>
      Object.assign(document.createElement('div'), { innerText: lines(hit).map(plain).join('\n') }),
  };
}

export function axis(format: (value: number) => string = formatNumber): object {
  return {
    axisLine: { onZero: false, lineStyle: { color: colour('muted') } },
    axisLabel: { color: colour('muted'), formatter: format, hideOverlap: true },
    splitLine: { lineStyle: { color: colour('line') } },
    nameTextStyle: { color: colour('text') },
  };
}

interface Props {
  /** What it shows, for those who cannot see it. */
  label: string;
  height: number;
  option(): EChartsCoreOption;
  /** It is drawn anew when one of these changes. */
  inputs: unknown[];
  onClick?(hit: Hit): void;
  /** The brushed intervals of each parallel axis, by the axis's id. */
  onBrush?(id: string, intervals: number[][]): void;
}

/** Drawn once it is near the window, so that a large study opens quickly. */
export function Chart(props: Props): JSX.Element {
  const element = useRef<HTMLDivElement>(null);
  const latest = useRef(props);
  latest.current = props;
  const [chart, setChart] = useState<ECharts>();

  useEffect(() => {
    const host = element.current!;
    let made: ECharts | undefined;
    const sizes = new ResizeObserver(() => made && made.getWidth() !== host.clientWidth && made.resize());
    const start = (): void => {
      if (made) return;
      made = init(host);
      made.on('click', (hit) => latest.current.onClick?.(hit as Hit));
      made.on('axisareaselected', (event) => {
        const { parallelAxisId, intervals } = event as { parallelAxisId: string; intervals: number[][] };
        latest.current.onBrush?.(parallelAxisId, intervals);
      });
      made.on('finished', () => host.setAttribute('aria-busy', 'false'));
      sizes.observe(host);
      setChart(made);
    };
    const nearness = new IntersectionObserver((entries) => entries.some((one) => one.isIntersecting) && start(), {
      rootMargin: '200px',
    });
    nearness.observe(host);
    return () => {
      nearness.disconnect();
      sizes.disconnect();
      made?.dispose();
    };
  }, []);

  useEffect(() => {
    if (!chart) return;
    element.current!.setAttribute('aria-busy', 'true');
    const textStyle = { fontFamily: getComputedStyle(document.body).fontFamily };
    chart.setOption({ animation: false, textStyle, ...props.option() }, { notMerge: true });
  }, [chart, ...props.inputs]);

  return <div ref={element} role="img" aria-label={props.label} style={{ height: `${props.height}px` }} />;
}

export function Legend({ items }: { items: Array<[colour: Colour | 'baseline', name: string]> }): JSX.Element {
  return (
    <p class="legend">
      {items.map(([shade, name]) => (
        <span key={name} class={`key ${shade}`}>
          {name}
        </span>
      ))}
    </p>
  );
}
